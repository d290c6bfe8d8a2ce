// Each source's current position is read once and becomes the goal, so later writes cannot prolong the wait.
// In a chain A -> B -> C, B's goal covers A's changes only after they are applied, so the wait takes one
// round for each hop, with new goals.

#include "runtime/status/waiting.h"

#include <algorithm>
#include <list>

#include "base/deadline.h"
#include "base/text.h"
#include "capture/table_selection.h"
#include "config/topology.h"
#include "runtime/plan/apply_goal.h"
#include "runtime/status/overview.h"
#include "trail/trail_reader.h"

namespace tandem {
namespace {

// Waits for one trail, and the stages that read it, to reach the source's position.
class CatchUp {
 public:
  CatchUp(const Setup& setup, const CaptureConfig& capture, std::vector<std::string> applies,
          bool is_last_round, Clock& clock, std::stop_token stop)
      : setup_(setup),
        capture_(capture),
        applies_(std::move(applies)),
        is_last_round_(is_last_round),
        trail_(setup.trail(capture.name)),
        relist_(clock, 1s),
        stop_(std::move(stop)) {}

  // Appends what is still missing. Returns false if only an operator can resolve that.
  bool look(std::vector<std::string>& missing) {
    std::vector<StageStatus> stages = {read_status(setup_, capture_.name)};
    const size_t before = missing.size();
    bool has_parked = false;
    const std::string for_capture = what_capture_lacks();
    if (!for_capture.empty()) missing.push_back(describe(stages.front(), for_capture));
    if (for_capture.empty()) stages.clear();
    for (const std::string& name : applies_) {
      const StageStatus status = read_status(setup_, name);
      const std::optional<Position> applied = applied_through(setup_, status);
      if (has_reached_goal(name, applied)) {
        if (status.parked > 0 && is_last_round_) {
          missing.push_back(fmt::format("{}: {}", name, describe_parked(setup_, *status.parked)));
          has_parked = true;
        } else if (status.kind == "apply" && !is_target_as_left(name)) {
          missing.push_back(describe(status, "has a target that is not as it left it"));
        }
        continue;
      }
      missing.push_back(describe(status, what_is_left(status, applied.has_value())));
      stages.push_back(status);
    }
    const auto needs_help = [&](const StageStatus& status) {
      return status.state == StageState::failed && setup_.stage(status.name).is_running();
    };
    return missing.size() == before || (!has_parked && std::ranges::none_of(stages, needs_help));
  }

 private:
  static std::string describe(const StageStatus& status, std::string_view lack) {
    if (!status.error.empty()) {
      return fmt::format("{} ({}): {}", status.name, name_of(status.state), status.error);
    }
    const std::string& awaited = status.progress.waiting_for;
    return fmt::format("{} ({}) {}", status.name, name_of(status.state),
                       awaited.empty() ? std::string(lack) : "is waiting for " + awaited);
  }

  static std::string_view what_is_left(const StageStatus& reader, bool has_copied) {
    if (reader.kind == "send") return "has changes that are not applied at the far end";
    if (!has_copied) return "has not finished its copy";
    return reader.kind == "apply" ? "has changes to apply" : "has changes to publish";
  }

  bool has_reached_goal(const std::string& name, std::optional<Position> position) const {
    if (!goal_ || !position) return false;
    if (*position >= *goal_ || setup_.stage(name).is_running()) return *position >= *goal_;
    // A stopped reader cannot advance, so it is done if the trail has no transaction left before the goal.
    TrailReader reader(trail_, *position);
    return reader.next_transaction(goal_) == nullptr && reader.position() >= *goal_;
  }

  // Only a running apply would notice by itself that its target was replaced or restored.
  bool is_target_as_left(const std::string& name) const {
    if (setup_.stage(name).is_running()) return true;
    const auto recorded = setup_.open_target(setup_.config().apply(name), stop_)->progress().read_position();
    return recorded && *recorded >= trail_.cursors()[name];
  }

  std::string what_capture_lacks() {
    const auto manifest = trail_.read_manifest();
    if (!manifest) return capture_.receive ? "has not received anything yet" : "has not started yet";
    try {
      if (!source_) source_ = setup_.open_source(capture_, capture_.name, stop_);
      const bool is_first_look = !goal_;
      if (is_first_look) {
        require_same_origin(*source_, trail_.oldest_segment().origin, setup_.capture_setup(capture_));
        source_->snapshots().note_schema();
        source_->sequences().note_sequences(
            sequences_of(capture_).select(source_->sequences().list_sequences()));
        goal_ = source_->snapshots().current_position();
      }
      if (is_first_look || (!has_every_table(*manifest) && relist_.due())) {
        tables_ = select_tables(source_->catalog().list_tables(), filter_for(capture_.tables));
      }
      if (!has_every_table(*manifest)) return "has not taken up every table yet";
      // The source's position also moves without any change, and a capture that is not running cannot follow
      // it.
      if (is_first_look && !setup_.stage(capture_.name).is_running()) {
        const Checkpoint reached = trail_.last_checkpoint();
        if (reached.position < goal_ && !source_->snapshots().has_changes(reached, *goal_))
          goal_ = reached.position;
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::transient || dynamic_cast<const Refusal*>(&error) != nullptr) throw;
      source_.reset();
      return fmt::format("cannot be asked: {}", error.what());
    }
    return trail_.head().position >= goal_ ? "" : "has changes to read";
  }

  bool has_every_table(const Manifest& manifest) const {
    return std::ranges::all_of(tables_, [&](const SourceTable& table) {
      const CapturedTable* captured = manifest.find_stored(0, table.schema.name);
      return captured != nullptr && captured->stored_schema().columns == table.schema.columns &&
             table.schema.id == captured->schema.id;
    });
  }

  const Setup& setup_;
  const CaptureConfig& capture_;
  std::vector<std::string> applies_;
  bool is_last_round_;
  Trail trail_;
  Interval relist_;
  std::stop_token stop_;
  std::unique_ptr<Source> source_;
  std::optional<Position> goal_;
  std::vector<SourceTable> tables_;
};

}  // namespace

std::vector<std::string> wait_until_applied(const Setup& setup, Duration timeout, Clock& clock,
                                            const std::stop_token& stop, const std::string& only_apply) {
  const Duration start = clock.elapsed();
  // A locked or silent database must not stretch the timeout, but one full check always gets enough time.
  const Deadline give_up(clock, std::max<Duration>(timeout + 1s, 5s), stop);
  std::list<CatchUp> catch_ups;
  size_t rounds_left = !only_apply.empty() ? 1 : Topology(setup.config()).most_hops();
  const auto begin_round = [&] {
    catch_ups.clear();
    --rounds_left;
    for (const CaptureConfig& capture : setup.config().captures) {
      if (!only_apply.empty() && setup.config().apply(only_apply).trail != capture.name) continue;
      std::vector<std::string> readers;
      for (const TrailUse& reader : setup.config().readers_of(capture.name)) {
        if (only_apply.empty() || reader.name == only_apply) readers.push_back(reader.name);
      }
      catch_ups.emplace_back(setup, capture, std::move(readers), rounds_left == 0, clock, give_up.token());
    }
  };
  begin_round();
  // A stage that was just nudged needs a moment to leave its failed state.
  for (Duration last_hope = start;; clock.sleep(20ms, stop)) {
    std::vector<std::string> missing;
    bool has_hope = true;
    try {
      for (CatchUp& catch_up : catch_ups) has_hope = catch_up.look(missing) && has_hope;
    } catch (const Stopped&) {
      throw_if_stopped(stop);
      return {"a database is locked, or does not answer"};
    }
    const Duration now = clock.elapsed();
    if (has_hope) last_hope = now;
    if (missing.empty() && rounds_left > 0) {
      begin_round();
      continue;
    }
    if (missing.empty() || now - start >= timeout || now - last_hope > 1s) return missing;
  }
}

}  // namespace tandem
