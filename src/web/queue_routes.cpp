// The routes about error queues and resolved conflicts.

#include <algorithm>
#include <limits>
#include <span>

#include "base/log.h"
#include "views/queue_view.h"
#include "web/routes.h"

namespace tandem {
namespace {

constexpr uint64_t usual_entries_listed = 200;
constexpr uint64_t most_entries_listed = 10'000;

std::optional<uint64_t> entry_id(const Call& call) {
  return call.question.number("id", std::numeric_limits<uint64_t>::max());
}

std::vector<QueueEntry> entries_asked_for(const Call& call) {
  const std::optional<uint64_t> id = entry_id(call);
  if (id.has_value() == call.question.flag("all")) throw usage_error(R"(give either an id or "all": true)");
  const std::optional<std::string> stage = call.question.text("stage");
  if (id) return {find_error(*call.setup, stage, *id, call.stop)};
  return list_errors(*call.setup, stage, call.stop);
}

size_t count_to_list(const Call& call, size_t all) {
  return std::min<uint64_t>(
      all, call.question.number("limit", most_entries_listed).value_or(usual_entries_listed));
}

Answer list_queue(const Call& call) {
  const std::vector<QueueEntry> entries = list_errors(*call.setup, call.question.text("stage"), call.stop);
  Json list = Json::array();
  for (const QueueEntry& entry : std::span(entries).first(count_to_list(call, entries.size()))) {
    list.push_back(to_json(entry));
  }
  return Answer::of({{"total", entries.size()}, {"errors", list}});
}

Answer show_entry(const Call& call) {
  call.question.required_text("id");
  const uint64_t most = call.question.number("limit", most_entries_listed).value_or(usual_changes_shown);
  return Answer::of(to_json_with_changes(*call.setup, entries_asked_for(call).front(), most, call.stop));
}

// A dry run returns the conflicts that the retry would resolve, and their digest. Given that digest, the
// retry commits only if it resolves exactly those conflicts.
Answer retry_as_shown(const Call& call, std::optional<Method> one_off) {
  if (!one_off || !entry_id(call)) throw usage_error("dry_run and digest need an id and resolve");
  const QueueEntry entry = entries_asked_for(call).front();
  Json json = {{"conflicts", Json::array()}};
  const auto approve = [&](const std::vector<ConflictReport>& conflicts) {
    std::string all;
    for (ConflictReport conflict : conflicts) {
      json["conflicts"].push_back(to_json(ResolvedConflict{entry.apply, conflict}));
      conflict.time_us = 0;
      all += conflict.encode();
    }
    json["digest"] = fmt::format("{:016x}", checksum(all));
    return !call.question.flag("dry_run") &&
           call.question.text("digest") == json["digest"].get<std::string>();
  };
  std::optional<std::string> reason =
      retry_if_approved(*call.setup, entry, *one_off, approve, system_clock(), call.stop);
  if (reason && json.contains("digest")) {
    reason = call.question.flag("dry_run") ? "this was a dry run"
                                           : "the target has changed since its conflicts were shown";
  }
  json["retried"] = Json::array({retry_as_json(entry, reason)});
  return Answer::of(json);
}

Answer retry_entries(const Call& call) {
  std::optional<Method> one_off;
  if (const auto resolve = call.question.text("resolve")) {
    if (resolve != "overwrite" && resolve != "discard")
      throw usage_error("resolve must be overwrite or discard");
    one_off = resolve == "overwrite" ? Method::overwrite : Method::discard;
  }
  if (call.question.flag("dry_run") || call.question.text("digest")) return retry_as_shown(call, one_off);
  Json list = Json::array();
  const auto tell = [&](const QueueEntry& entry, const std::optional<std::string>& reason) {
    list.push_back(retry_as_json(entry, reason));
  };
  retry_errors(*call.setup, entries_asked_for(call), one_off, tell, system_clock(), call.stop);
  return Answer::of({{"retried", list}});
}

Answer delete_entries(const Call& call) {
  const std::vector<QueueEntry> entries = entries_asked_for(call);
  const auto put_on_record = [](const std::string& what) {
    log::warning("{}", what);
    return true;
  };
  if (!entries.empty()) delete_errors(*call.setup, entries, put_on_record, system_clock(), call.stop);
  Json list = Json::array();
  for (const QueueEntry& entry : entries) {
    list.push_back({{"id", entry.parked.id}, {"stage", entry.apply->name}});
  }
  return Answer::of({{"deleted", list}});
}

Answer list_resolved(const Call& call) {
  const std::optional<std::string> table = call.question.text("table");
  const TableFilter tables(table ? std::vector{*table} : std::vector<std::string>(), {});
  const std::vector<ResolvedConflict> found =
      list_conflicts(*call.setup, call.question.text("stage"), tables, call.stop);
  Json list = Json::array();
  for (const ResolvedConflict& conflict : std::span(found).last(count_to_list(call, found.size()))) {
    list.push_back(to_json(conflict));
  }
  return Answer::of({{"total", found.size()}, {"conflicts", list}});
}

}  // namespace

std::vector<Route> queue_routes() {
  using enum Route::Kind;
  return {
      {look, "/api/v1/errors", {"stage", "limit"}, list_queue},
      {look, "/api/v1/errors/show", {"stage", "id", "limit"}, show_entry},
      {act, "/api/v1/errors/retry", {"stage", "id", "all", "resolve", "dry_run", "digest"}, retry_entries},
      {act, "/api/v1/errors/delete", {"stage", "id", "all"}, delete_entries},
      {look, "/api/v1/conflicts", {"stage", "table", "limit"}, list_resolved}};
}

}  // namespace tandem
