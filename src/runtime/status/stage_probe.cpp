#include "runtime/status/stage_probe.h"

#include <algorithm>
#include <utility>

#include "config/topology.h"

namespace tandem {
namespace {

constexpr Duration longest_standstill = 10s;

}  // namespace

StageProbe::StageProbe(const Setup& setup, const ApplyConfig& apply, Clock& clock, std::stop_token stop)
    : setup_(setup),
      apply_(apply),
      clock_(clock),
      stop_(std::move(stop)),
      folder_(setup.stage(apply.name)),
      trail_(setup.trail(apply.trail)) {
  const Topology topology(setup.config());
  const bool has_other_writers =
      topology.is_in_loop(apply) || topology.feeders_of(apply.database.name).size() > 1;
  for (const ApplyConfig& other : setup.config().applies) {
    const bool leads_here = topology.joins(other.database.name, apply.database.name);
    if (has_other_writers && &other != &apply && leads_here && setup.trail(other.trail).exists()) {
      others_.push_back(&other);
    }
  }
}

bool StageProbe::is_working(const std::string& stage) const {
  const StageFolder folder = setup_.stage(stage);
  return folder.is_running() && tandem::is_working(folder.read_status().value_or(StageStatus()).state);
}

// A lower bound on the apply's progress. It can be ahead of the position on the target, which is recorded
// only together with rows.
Position StageProbe::applied_by(const std::string& apply) const {
  const Trail trail = setup_.trail(setup_.config().apply(apply).trail);
  const StageFolder folder = setup_.stage(apply);
  const StageStatus status = folder.read_status().value_or(StageStatus());
  // A killed apply's status may be ahead of its target, if that was restored since. Use the older cursor.
  const bool was_killed = tandem::is_working(status.state) && !folder.is_running();
  const Position position =
      was_killed ? trail.cursors()[apply] : status.progress.position.value_or(Position());
  return std::clamp(position, trail.oldest_segment().start.position, trail.head().position);
}

Target& StageProbe::target_of(const ApplyConfig& apply) {
  std::unique_ptr<Target>& target = targets_[apply.name];
  if (!target) target = setup_.open_target(apply, stop_);
  return *target;
}

Source& StageProbe::source_of(const std::string& capture) {
  std::unique_ptr<Source>& source = sources_[capture];
  if (!source) source = setup_.open_source(setup_.config().capture(capture), capture, stop_);
  return *source;
}

// Returns false if the stage stops getting closer.
bool StageProbe::wait_for(const std::string& stage, Position goal,
                          const std::function<Position()>& progress) const {
  Interval look_at_stage(clock_, 100ms);
  Position last = progress();
  for (Duration moved_at = clock_.elapsed(); last < goal;) {
    clock_.sleep(1ms, stop_);
    if (const Position now = progress(); std::exchange(last, now) != now) moved_at = clock_.elapsed();
    if (clock_.elapsed() - moved_at > longest_standstill || (look_at_stage.due() && !is_working(stage))) {
      return false;
    }
  }
  return true;
}

// Waits until the trail holds every change up to the source position `mark`, and returns a trail position
// that covers them. Nothing if the capture does not get there.
std::optional<Position> StageProbe::end_of_changes(const std::string& capture, Position source_position,
                                                   const std::function<void()>& meanwhile) {
  const Trail trail = setup_.trail(capture);
  const auto progress = [&] {
    if (meanwhile) meanwhile();
    return trail.head().position;
  };
  if (is_working(capture) && wait_for(capture, source_position, progress)) return source_position;
  const Checkpoint reached = trail.last_checkpoint();
  if (reached.position >= source_position) return source_position;
  if (is_working(capture) || source_of(capture).snapshots().has_changes(reached, source_position))
    return std::nullopt;
  return reached.position;
}

// Call after an error, so that a broken connection is not reused.
void StageProbe::disconnect() {
  sources_.clear();
  targets_.clear();
}

std::string StageProbe::unread_changes(const std::string& capture) {
  return fmt::format("capture {} has not read the latest changes; compare while it runs", capture);
}

}  // namespace tandem
