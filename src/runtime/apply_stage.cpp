#include "runtime/apply_stage.h"

#include <algorithm>

#include <utility>
#include "apply/conflict.h"
#include "base/log.h"
#include "base/text.h"
#include "copy/schema_builder.h"
#include "runtime/apply_goal.h"
#include "runtime/apply_role.h"
#include "runtime/copy_start.h"
#include "runtime/housekeeper.h"
#include "runtime/neighbours.h"
#include "runtime/preflight.h"
#include "runtime/restager.h"
#include "runtime/supervisor.h"

namespace tandem {
namespace {

using Phase = SchemaStep::Phase;

// An apply's work for as long as its goal stays the same.
class ApplySession {
 public:
  ApplySession(const Setup& setup, const ApplyConfig& apply, CaptureLink& link, ProgressBoard& board,
               Clock& clock, std::stop_token stop)
      : setup_(setup),
        apply_(apply),
        link_(link),
        board_(board),
        clock_(clock),
        stop_(std::move(stop)),
        role_(setup, apply),
        folder_(setup.stage(apply.name)),
        trail_(setup.trail(apply.trail)),
        digest_(apply_goal_digest(setup, apply)),
        target_(setup.open_target(apply, stop_)),
        pool_{.apply_id = folder_.id(),
              .connect = [&setup,
                          &apply](const std::stop_token& token) { return setup.open_target(apply, token); },
              .size = std::min(apply.copy_workers, target_->most_writers())},
        records_(*target_, pool_.apply_id) {}

  void run() {
    if (!target_->try_lock()) throw Standby();
    const RecopyRequests requests = folder_.recopy_requests();
    goal_ = make_copy_goal(setup_, apply_, trail_.read_manifest().value_or(Manifest()), requests);
    if (!prepare_for_new_tables()) return;
    // A target that is refused must be left as it was found.
    if (!records_.read_copies().trail_id) {
      require_fit_pair(setup_, apply_, *connect_source(stop_), *target_);
      plan_copy(goal_, records_.read_copies(), std::nullopt, *target_);
    }
    pool_.epoch = permit_.epoch = target_->take_over(setup_.stage(apply_.trail).id(), pool_.slots());
    begin_copies(setup_, apply_, goal_, *target_, permit_, board_, stop_);
    folder_.forget(requests);
    board_.update([](StageProgress& progress) { progress.connected = true; });

    SchemaBuilder builder(*target_, permit_, pool_);
    builder.run(Phase::tables, stop_);
    // Users will write this target, so its captures must have the finished tables before any row shows.
    if (role_.is_in_loop()) {
      for (const Phase phase : {Phase::keys, Phase::finish}) builder.run(phase, stop_);
    }
    target_->keep_versions(role_.versioned(goal_.tables), setup_.site(apply_.database));
    std::optional<Position> position = target_->read_position();
    if (!position && role_.is_in_loop() && apply_.copy != CopyMode::none &&
        !await([&] { return what_must_be_captured_first(setup_, apply_, goal_.tables); })) {
      return;
    }
    if (!position) position = copy_first();
    builder.run(Phase::keys, stop_);
    start_following(*position);
    try {
      follow(builder);
    } catch (const Stopped&) {
      release_trail();
      throw;
    }
  }

 private:
  std::unique_ptr<Source> connect_source(const std::stop_token& stop) const {
    return setup_.open_source(setup_.config().capture(apply_.trail), apply_.name, stop);
  }

  // Until `awaited` is empty. Returns false if the goal has changed meanwhile.
  bool await(const std::function<std::string()>& awaited) {
    for (;; clock_.sleep(100ms, stop_)) {
      if (apply_goal_digest(setup_, apply_) != digest_) return false;
      const std::string what = awaited();
      board_.update([&](StageProgress& progress) { progress.waiting_for = what; });
      if (what.empty()) return true;
    }
  }

  // Returns false if the goal has changed meanwhile.
  bool prepare_for_new_tables() {
    const StoredCopies copies = records_.read_copies();
    std::vector<CapturedTable> tables = goal_.tables;
    std::erase_if(tables, [&](const CapturedTable& table) {
      return copies.direct.contains(table.schema.name) || copies.staged.contains(table.schema.name);
    });
    if (tables.empty() && copies.trail_id) return true;
    if (copies.trail_id && (setup_.config().applies.size() > 1 || !apply_.conflicts.empty())) {
      require_sound_routes(setup_, apply_, stop_);
    }
    return await([&] { return what_must_be_copied_first(setup_, apply_, tables, *target_, stop_); });
  }

  LoadSettings load_settings() const { return {apply_.copy_bytes_per_second, &clock_, &board_}; }

  std::vector<TableLoad> loads_for(const std::map<TableName, TableCopy>& copies) const {
    std::vector<TableLoad> loads;
    for (const CapturedTable& table : goal_.tables) {
      if (const auto copy = copies.find(table.schema.name); copy != copies.end()) {
        loads.push_back(role_.load_for(table, copy->second));
      }
    }
    return loads;
  }

  Position copy_first() {
    std::vector<TableLoad> tables = loads_for(records_.read_copies().direct);
    load_tables(tables, *connect_source(stop_), pool_, load_settings(), stop_);
    Position oldest = tables.empty() ? goal_.trail_start : tables.front().copy.position;
    for (const TableLoad& table : tables) oldest = std::min(oldest, table.copy.position);
    target_->begin(permit_);
    target_->write_position(oldest);
    target_->commit();
    return oldest;
  }

  void start_following(Position position) {
    const StoredCopies copies = records_.read_copies();
    consistent_at_ = consistent_position(copies);
    link_.raise_demand(consistent_at_);
    applier_.emplace(*target_, permit_, trail_, position,
                     role_.applier_settings(*target_, goal_.tables, copies), clock_, stop_);
    if (copies.staged.empty()) return;
    const auto connect = [this](const std::stop_token& token) { return connect_source(token); };
    restager_.emplace(
        Restager::Job{loads_for(copies.staged), connect, load_settings(), role_.staging_settings(*target_)},
        trail_, pool_, link_, stop_);
  }

  void follow(SchemaBuilder& builder) {
    Housekeeper housekeeper(apply_, *target_, role_.versioned(goal_.tables), clock_);
    FenceWatch fence(folder_.fence(), clock_);
    std::optional<uint64_t> parked;
    for (uint64_t segment = 0;;) {
      const uint64_t rings = link_.bell.rings();
      // In this order: a table is in the manifest before its changes are in the trail.
      applier_->refresh();
      if (apply_goal_digest(setup_, apply_) != digest_) return;
      const std::optional<Position> limit = fence.limit();
      const bool had_work = applier_->apply_next(limit);
      const Position position = applier_->position();
      if (limit && !had_work) {
        // Once it has reached the fence, the target must stand still.
        if (applier_->recorded_position() < *limit) applier_->record_position();
        fence.set_reached(applier_->recorded_position());
      }
      if (const uint64_t count = applier_->parking().count(); std::exchange(parked, count) != count) {
        folder_.set_parked(count);
      }
      housekeeper.tend(applier_->conflict_log(), !had_work && !limit);
      if (restager_ && restager_->is_ready_at(position)) {
        return restager_->publish(*target_, permit_, position);
      }

      const bool is_consistent = !restager_ && position >= consistent_at_;
      for (const Phase phase : {Phase::finish, Phase::statistics}) {
        if (is_consistent && !builder.is_done()) builder.run(phase, stop_);
      }
      // Writing the cursor costs two syncs, so it is done now and then, or at once if that frees a segment.
      if (segment != applier_->recorded_segment() || release_interval_.due()) release_trail();
      segment = applier_->recorded_segment();
      board_.update([&](StageProgress& progress) {
        progress.position = position;
        if (is_consistent) progress.copy.reset();
        progress.settled_on = is_consistent ? digest_ : std::nullopt;
      });
      if (!had_work) link_.bell.wait(rings, limit ? 1ms : 100ms, stop_);
    }
  }

  void release_trail() {
    const auto needed_after = restager_ ? restager_->needs_trail_after() : applier_->recorded_position();
    if (!needed_after) return;
    const Position position = std::min(*needed_after, applier_->recorded_position());
    if (position != released_) trail_.write_cursor(apply_.name, position);
    released_ = position;
  }

  const Setup& setup_;
  const ApplyConfig& apply_;
  CaptureLink& link_;
  ProgressBoard& board_;
  Clock& clock_;
  std::stop_token stop_;
  ApplyRole role_;
  StageFolder folder_;
  Trail trail_;
  std::optional<uint64_t> digest_;
  std::unique_ptr<Target> target_;
  WriterPool pool_;
  WriterPermit permit_;
  CopyRecords records_;
  CopyGoal goal_;

  Position consistent_at_;
  std::optional<Applier> applier_;
  std::optional<Restager> restager_;
  Interval release_interval_{clock_, 1s};
  Position released_;
};

Error with_ways_out(const Conflict& conflict, const Setup& setup, const ApplyConfig& apply) {
  const auto command = [&](const std::string& words) {
    return fmt::format("`tandem {}{}`", words, setup.command_suffix());
  };
  const TableName& table = conflict.report().table.name;
  if (table.name.empty() && !conflict.fix().empty()) return operator_error(conflict.what(), conflict.fix());
  const std::string tables = table.name.empty() ? "--all" : shell_word(TablePattern::only(table.to_string()));
  return operator_error(
      conflict.what(),
      fmt::format(
          "{}, then {}; or see {} and retry it with --resolve; or copy the table again with {}; or pass over "
          "the whole transaction with {}",
          conflict.fix().empty() ? "correct the target" : conflict.fix(), command("resume " + apply.name),
          command("errors show --all"), command(fmt::format("recopy {} {}", apply.name, tables)),
          command(fmt::format("skip {} --position {}", apply.name, conflict.position().to_string()))));
}

}  // namespace

void run_apply(const Setup& setup, const ApplyConfig& apply, CaptureLink& link, ProgressBoard& board,
               Clock& clock, const std::stop_token& stop) {
  while (true) {
    const uint64_t rings = link.bell.rings();
    if (link.is_starting() || !apply_goal_digest(setup, apply)) {
      link.bell.wait(rings, 100ms, stop);
      continue;
    }
    try {
      ApplySession(setup, apply, link, board, clock, stop).run();
    } catch (const NeedsNewCopy& need) {
      log::warning("{}", need.what());
      setup.stage(apply.name).request_recopy({need.table()});
    } catch (const Conflict& conflict) {
      board.update([&](StageProgress& progress) { progress.stopped_at = conflict.position(); });
      throw with_ways_out(conflict, setup, apply);
    }
  }
}

}  // namespace tandem
