// The routes that show the stages' status, and pause or resume them.

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "runtime/admin/operations.h"
#include "runtime/status/overview.h"
#include "views/status_view.h"
#include "web/history.h"
#include "web/metrics.h"
#include "web/routes.h"

namespace tandem {
namespace {

// Readiness. A validation does not affect whether the replica can be read, so it always passes.
bool is_flowing(const StageStatus& stage) {
  return stage.kind == "validate" || (stage.state == StageState::running && stage.error.empty() &&
                                      stage.progress.connected && stage.lag_seconds && !stage.is_late);
}

Json end_at(const DatabaseConfig& database) {
  Json json = {{"kind", "database"}, {"name", database.name}};
  if (const auto* url = std::get_if<DatabaseUrl>(&database.url_or_error)) {
    json.update({{"engine", url->engine}, {"address", url->address}});
  }
  return json;
}

Json end_at(const Link& link) { return {{"kind", link.kafka ? "kafka" : "host"}, {"name", link.describe()}}; }

Json trail_named(const std::string& name) { return {{"kind", "trail"}, {"name", name}}; }

Json place_of(const Config& config, const StageStatus& stage) {
  if (const CaptureConfig* capture = config.find_capture(stage.name)) {
    Json json = {{"from", capture->receive ? end_at(capture->receive->link) : end_at(capture->database)},
                 {"to", trail_named(stage.name)},
                 {"trail_limit_bytes", capture->trail_limit_bytes}};
    if (stage.source_log_bytes) json["source_log_limit_bytes"] = source_log_limit_of(*capture, stage);
    return json;
  }
  if (const ValidateConfig* validation = config.find_validation(stage.name)) {
    Json json = {{"from", end_at(validation->source)}, {"to", end_at(validation->target)}};
    if (!validation->apply.empty()) json["apply"] = validation->apply;
    return json;
  }
  Json json = {{"from", trail_named(config.reader(stage.name).trail)}};
  if (const ApplyConfig* apply = config.find_apply(stage.name)) json["to"] = end_at(apply->database);
  if (const SendConfig* send = config.find_send(stage.name)) json["to"] = end_at(send->link);
  if (const PublishConfig* publish = config.find_publisher(stage.name)) {
    json["to"] =
        publish->kafka ? end_at(Link{.kafka = publish->kafka}) : Json{{"kind", "stdout"}, {"name", "stdout"}};
  }
  return json;
}

Answer show_status(const Call& call) {
  const std::vector<StageStatus> stages = read_statuses(*call.setup, system_clock());
  Json json = {{"version", TANDEM_VERSION},
               {"time", format_time(system_clock().wall_time_us())},
               {"healthy", std::ranges::all_of(stages, is_well)},
               {"ready", std::ranges::all_of(stages, is_flowing)}};
  json.update(status_as_json(*call.setup, stages));
  for (size_t at = 0; at < stages.size(); ++at)
    json["stages"][at].update(place_of(call.setup->config(), stages[at]));
  return Answer::of(json);
}

Answer show_history(const Call& call) {
  return Answer::of(
      call.history.to_json(call.question.number("seconds", History::longest_seconds).value_or(600)));
}

Answer show_metrics(const Call& call) {
  return {.body = write_metrics(call.setup->config(), read_statuses(*call.setup, system_clock())),
          .type = "text/plain; version=0.0.4; charset=utf-8"};
}

Answer in_plain_text(std::string body, int status) {
  return {std::move(body), status, "text/plain; charset=utf-8"};
}

// An error can quote rows, so this only names the stages.
Answer answer_probe(const Call& call, bool (*holds)(const StageStatus&), std::string_view otherwise) {
  std::vector<std::string> names;
  for (const StageStatus& stage : read_statuses(*call.setup, system_clock())) {
    if (!holds(stage)) names.push_back(stage.name);
  }
  if (names.empty()) return in_plain_text("ok\n", 200);
  return in_plain_text(fmt::format("{}{}\n", otherwise, call.is_trusted ? ": " + join(names, ", ") : ""),
                       503);
}

Answer steer(const Call& call, void (*order)(const Setup&, const std::string&, Clock&)) {
  const std::string stage = call.question.required_text("stage");
  order(*call.setup, stage, system_clock());
  return Answer::of(to_json(read_status(*call.setup, stage)));
}

}  // namespace

std::vector<Route> status_routes() {
  using enum Route::Kind;
  return {
      {look, "/api/v1/status", {}, show_status},
      {look, "/api/v1/history", {"seconds"}, show_history},
      {act, "/api/v1/pause", {"stage"}, [](const Call& call) { return steer(call, pause_stage); }},
      {act, "/api/v1/resume", {"stage"}, [](const Call& call) { return steer(call, resume_stage); }},
      {look, "/metrics", {}, show_metrics},
      {probe, "/healthz", {}, [](const Call& call) { return answer_probe(call, is_well, "unhealthy"); }},
      {probe, "/readyz", {}, [](const Call& call) { return answer_probe(call, is_flowing, "not ready"); }},
      {probe, "/livez", {}, [](const Call&) { return in_plain_text("ok\n", 200); }}};
}

}  // namespace tandem
