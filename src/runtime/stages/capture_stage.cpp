#include "runtime/stages/capture_stage.h"

#include "base/log.h"
#include "runtime/plan/apply_role.h"
#include "runtime/plan/neighbours.h"
#include "runtime/setup/engines.h"
#include "runtime/setup/stage_rules.h"
#include "runtime/setup/subscribers.h"
#include "runtime/setup/supervisor.h"
#include "runtime/setup/takeover.h"
#include "runtime/stages/exclusion_guard.h"

namespace tandem {

CaptureSettings capture_settings(const Setup& setup, const CaptureConfig& capture, bool once) {
  CaptureSettings settings{.setup = setup.capture_setup(capture),
                           .interleaving = capture.database.interleaving,
                           .logging = logging_plan(setup, capture),
                           .transactions = {.forwarded = capture.forward,
                                            .copies = false,
                                            .tags = capture.tags,
                                            .tables = filter_for(capture.tables),
                                            .sequences = sequences_of(capture),
                                            .guard = exclusion_guard(setup, capture)},
                           .rules = {rules_of(setup, capture), remap_for(setup, capture.name),
                                     [folder = setup.stage(capture.name)](const Renames& renames) {
                                       folder.write_renames(renames.encode());
                                     }},
                           .trail_limit_bytes = capture.trail_limit_bytes,
                           .consumers = holders_of(setup.config(), capture.name),
                           .once = once};
  for (const ApplyConfig& apply : setup.config().applies) {
    if (apply.trail != capture.name) continue;
    if (apply.start_position) settings.boundaries.push_back(*apply.start_position);
    if (ApplyRole(setup, apply).takes_forwarded_copies()) settings.transactions.copies = true;
  }
  const size_t applies = setup.config().consumers_of(capture.name).size();
  if ((applies == 0 || applies < setup.config().readers_of(capture.name).size()) &&
      Topology(setup.config()).distant_peers_of(capture.database.name).empty()) {
    settings.transactions.copies = true;
  }
  if (!Topology(setup.config()).feeders_of(capture.database.name).empty()) {
    settings.unfinished_tables = [&](const std::stop_token& stop) {
      return unfinished_tables(setup, capture, stop);
    };
  }
  return settings;
}

void run_capture(const Setup& setup, const CaptureConfig& capture, bool once, CaptureLink& link,
                 ProgressBoard& board, Clock& clock, const std::stop_token& stop) {
  const auto source = setup.open_source(capture, capture.name, stop, true);
  if (!source->log().try_lock()) throw Standby();
  const Trail trail = setup.trail(capture.name);
  const SendConfig* mirror = setup.config().find_mirror(capture.name);
  if (mirror != nullptr) {
    take_over_capture(setup, *mirror, *source, link.is_superseded(), stop);
    link.set_superseded(false);
  }
  CaptureSettings settings = capture_settings(setup, capture, once);
  if (mirror != nullptr) {
    settings.mirrored = [&] {
      if (link.is_superseded())
        throw transient_error("another Tandem has written " + mirror->link.describe());
      return std::max(link.mirrored(), trail.cursors()[mirror->name]);
    };
  }
  Capture(*source, trail, settings, board, clock, stop).run(link);
}

void say_what_holds_log(const Setup& setup, const CaptureConfig& capture) {
  const StageFolder folder = setup.stage(capture.name);
  const auto describe = engine_for(capture.database.url()).describe_log_holder;
  if (describe == nullptr) {
    return log::info(
        "{}: the source does not hold its log for Tandem, which must run again before that expires",
        capture.name);
  }
  const std::string holder = describe(setup.capture_setup(capture));
  const auto status = folder.read_status();
  const auto bytes = status ? status->source_log_bytes : std::nullopt;
  log::info(
      "{}: {} stays on the source and holds every change until Tandem runs again{}. To remove it: tandem "
      "teardown{}",
      capture.name, holder, bytes ? fmt::format(" ({} at the last look)", format_size(*bytes)) : "",
      setup.command_suffix());
}

}  // namespace tandem
