#include "runtime/service/run_setup.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "copy/copy_plan.h"
#include "runtime/setup/subscribers.h"
#include "runtime/setup/takeover.h"
#include "runtime/stages/capture_stage.h"

namespace tandem {
namespace {

// A validation's cursor should last only while it runs, but a killed process leaves it behind.
void release_trails_of_validations(const Setup& setup) {
  std::vector<std::string> names = setup.config().stage_names();
  std::ranges::copy(setup.orphaned_stages(), std::back_inserter(names));
  for (const std::string& name : names) {
    const StageFolder folder = setup.stage(name);
    if (folder.identity().value_or(StageIdentity()).kind != "validate" || folder.is_running()) continue;
    for (const CaptureConfig& capture : setup.config().captures) {
      setup.trail(capture.name).remove_cursors_of(name);
    }
  }
}

// An unreachable database blocks only a new stage. A stage that has run before retries until it is back.
bool stands_in_way(const Diagnostic& diagnostic, const StageReport& report) {
  return diagnostic.blocks() && (diagnostic.kind != Diagnostic::Kind::unreachable || report.is_new);
}

}  // namespace

std::vector<std::string> stages_to_run(const Config& config, const RunOptions& options) {
  for (const std::string& name : options.only) config.require_stage(name);
  std::vector<std::string> stages = config.stage_names();
  std::erase_if(stages, [&](const std::string& name) {
    return (!options.only.empty() && std::ranges::count(options.only, name) == 0) ||
           (options.once && config.find_validation(name) != nullptr);
  });
  if (stages.empty()) {
    throw usage_error("a validation never ends, so --once has nothing to run",
                      "use `tandem compare --stage NAME`");
  }
  return stages;
}

void establish_identity(const Setup& setup, const std::string& name, const std::stop_token& stop) {
  const Config& config = setup.config();
  const auto address = [&]() -> std::string {
    if (const CaptureConfig* capture = config.find_capture(name)) {
      return capture->receive ? capture->receive->link.describe() : capture->database.url().address;
    }
    if (const SendConfig* send = config.find_send(name)) return send->link.describe();
    if (const PublishConfig* publish = config.find_publisher(name))
      return publish->kafka ? publish->kafka->to_string() : "stdout";
    if (const ValidateConfig* validation = config.find_validation(name))
      return validation->target.url().address;
    return config.apply(name).database.url().address;
  };
  const StageFolder folder = setup.stage(name);
  folder.establish_identity(config.kind_of(name), address(),
                            folder.identity() ? std::nullopt : shared_stage_id(setup, name, stop));
}

RunOutcome report_preflight(const std::vector<StageReport>& reports) {
  RunOutcome outcome = RunOutcome::done;
  for (const StageReport& report : reports) {
    for (const Diagnostic& diagnostic : report.diagnostics.all()) {
      if (!stands_in_way(diagnostic, report)) continue;
      log::write_about(report.stage, report.is_dispensable ? log::Level::warning : log::Level::error,
                       operator_error(diagnostic.what, diagnostic.fix).cause_and_fix());
      if (report.is_dispensable) continue;
      outcome = std::max(outcome, diagnostic.kind == Diagnostic::Kind::bad_config ? RunOutcome::bad_config
                                                                                  : RunOutcome::failed);
    }
  }
  for (const StageReport& report : reports) {
    if (outcome != RunOutcome::done) break;
    log::write_about(report.stage, log::Level::info, report.summary);
    for (const Diagnostic& diagnostic : report.diagnostics.all()) {
      if (diagnostic.kind == Diagnostic::Kind::harm) {
        log::write_about(report.stage, log::Level::warning,
                         operator_error(diagnostic.what, diagnostic.fix).cause_and_fix());
      } else if (report.is_new && (diagnostic.kind == Diagnostic::Kind::left_out ||
                                   diagnostic.kind == Diagnostic::Kind::notice)) {
        log::write_about(report.stage, log::Level::info, "note: " + diagnostic.what);
      }
    }
  }
  return outcome;
}

std::vector<std::string> require_fit_to_run(const Setup& setup, const std::vector<std::string>& stages,
                                            const std::stop_token& stop) {
  for (const AlertConfig& alert : setup.config().alerts) alert.channel();
  std::vector<std::string> operator_notes;
  for (const StageReport& report : check_setup(setup, stages, stop, Reach::this_host)) {
    for (const Diagnostic& diagnostic : report.diagnostics.all()) {
      if (report.is_dispensable || !stands_in_way(diagnostic, report)) continue;
      if (!diagnostic.what.starts_with(changed_rules_cause)) {
        throw operator_error(fmt::format("{}: {}", report.stage, diagnostic.what), diagnostic.fix);
      }
      operator_notes.push_back(fmt::format("{} waits: {}", report.stage,
                                           operator_error(diagnostic.what, diagnostic.fix).cause_and_fix()));
    }
  }
  return operator_notes;
}

RunOutcome run_setup(const Setup& setup, const RunOptions& options, Clock& clock,
                     const std::stop_token& stop) {
  const std::vector<std::string> stages = stages_to_run(setup.config(), options);
  for (const AlertConfig& alert : setup.config().alerts) alert.channel();
  for (const std::string& name : stages) setup.stage(name).require_not_running();

  // Nothing is created, here or in a database, unless the check passes.
  const std::vector<StageReport> reports = check_setup(setup, stages, stop, Reach::this_host);
  const RunOutcome outcome = report_preflight(reports);
  for (const StageReport& report : outcome != RunOutcome::done && setup.has_state()
                                       ? std::span(reports)
                                       : std::span<const StageReport>()) {
    const auto diagnostic = std::ranges::find_if(
        report.diagnostics.all(), [&](const Diagnostic& one) { return stands_in_way(one, report); });
    setup.stage(report.stage)
        .set_refusal(diagnostic == report.diagnostics.all().end() ? "" : diagnostic->what);
  }
  return outcome == RunOutcome::done ? run_checked_setup(setup, options, clock, stop) : outcome;
}

std::vector<std::unique_ptr<FileLock>> claim_stages(const Setup& setup,
                                                    const std::vector<std::string>& stages,
                                                    const std::stop_token& stop) {
  setup.create_state();
  release_trails_of_validations(setup);
  std::vector<std::unique_ptr<FileLock>> locks;
  locks.reserve(stages.size());
  for (const std::string& name : stages) locks.push_back(setup.stage(name).lock());
  setup.remember_config();
  for (const std::string& name : stages) {
    setup.stage(name).clear_scratch();
    setup.stage(name).set_refusal({});
    establish_identity(setup, name, stop);
    setup.stage(name).sync();
  }
  return locks;
}

RunOutcome run_checked_setup(const Setup& setup, const RunOptions& options, Clock& clock,
                             const std::stop_token& stop) {
  const Config& config = setup.config();
  const std::vector<std::string> stages = stages_to_run(config, options);
  const auto locks = claim_stages(setup, stages, stop);
  const RunOutcome outcome = supervise_stages(setup, options, stages, clock, stop);
  log::show_progress("");
  for (const CaptureConfig& capture : config.captures) {
    if (std::ranges::count(stages, capture.name) == 0) continue;
    if (const Trail trail = setup.trail(capture.name); trail.exists()) {
      trail.prune(holders_of(config, capture.name));
    }
    if (!capture.receive && !(options.comes_back && options.comes_back(capture.name)))
      say_what_holds_log(setup, capture);
  }
  return outcome;
}

}  // namespace tandem
