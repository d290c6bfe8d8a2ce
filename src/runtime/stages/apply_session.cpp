#include "runtime/stages/apply_session.h"

#include <algorithm>
#include <utility>

#include "apply/row/conflict.h"
#include "base/log.h"
#include "base/text.h"
#include "schema/omissions.h"
#include "schema/schema_builder.h"
#include "runtime/plan/apply_goal.h"
#include "runtime/plan/apply_role.h"
#include "runtime/compare/checker.h"
#include "runtime/plan/copy_start.h"
#include "runtime/plan/cutover_steps.h"
#include "runtime/plan/ddl_coordinator.h"
#include "runtime/stages/housekeeper.h"
#include "runtime/plan/neighbours.h"
#include "runtime/preflight/preflight.h"
#include "runtime/stages/restager.h"
#include "runtime/compare/schema_repair.h"
#include "runtime/plan/sequences.h"
#include "runtime/setup/supervisor.h"
#include "runtime/compare/unlogged_data.h"

namespace tandem {
namespace {

using Phase = SchemaStep::Phase;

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
    board_.update([](StageProgress& progress) { progress.heard_at_us.reset(); });
    if (!target_->try_lock()) stand_by();
    const RecopyRequests requests = folder_.recopy_requests();
    goal_ = make_copy_goal(setup_, apply_, trail_.read_durable_manifest().value_or(Manifest()), requests);
    const auto [copies, found_at] = read_standing();
    put_off_tables(goal_, copies, found_at);
    if (!await([&] { return what_must_be_read_first(setup_, apply_, goal_, link_); }) ||
        !prepare_for_new_tables()) {
      return;
    }
    // A target that is refused must be left as it was found.
    if (!copies.trail_id) {
      require_fit_pair(setup_, apply_, *connect_source(stop_), *target_);
      plan_copy(goal_, records_.read_copies(), std::nullopt, *target_);
    }
    pool_.epoch = fencing_token_.epoch = target_->take_over(setup_.stage(apply_.trail).id(), pool_.slots());
    undo_cutover_steps(*target_, fencing_token_);
    if (found_at && !goal_.requested.empty()) update_schema(copies, *found_at, requests.everything);
    begin_copies(setup_, apply_, goal_, *target_, fencing_token_, board_, stop_);
    if (goal_.awaited.empty()) folder_.forget(requests);
    board_.update([](StageProgress& progress) { progress.connected = true; });

    SchemaBuilder& builder = builder_.emplace(*target_, fencing_token_, pool_);
    builder.run(Phase::tables, stop_);
    // Users will write this target, so its captures must have the finished tables before any row shows.
    if (role_.is_in_loop()) {
      for (const Phase phase : {Phase::keys, Phase::finish}) builder.run(phase, stop_);
    }
    keep_versions();
    auto [begun, position] = read_standing();
    const bool will_copy = position ? !begun.staged.empty() : apply_.copy != CopyMode::none;
    if (will_copy && role_.is_in_loop() &&
        !await([&] { return what_must_be_captured_first(setup_, apply_, tables_on_target()); })) {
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
  std::pair<StoredCopies, std::optional<Position>> read_standing() {
    const Prefetch prefetch(*target_, CopyRecords::prefetch_list());
    return {records_.read_copies(), target_->read_position()};
  }

  // A gap in the log may have swallowed schema changes. After one, nothing from before it will be applied.
  void update_schema(const StoredCopies& copies, Position position, bool is_for_all) {
    const bool can_reach_source =
        std::holds_alternative<DatabaseUrl>(setup_.config().capture(apply_.trail).database.url_or_error) &&
        !setup_.read_trail_source(apply_.trail).value_or(TrailSource()).has_rules;
    if (apply_.ddl != DdlPolicy::apply || role_.is_in_loop() || !can_reach_source) return;
    SchemaOptions options{.most_looks = 1,
                          .checks_trail = copies.trail_id == goal_.trail_id && position >= goal_.trail_start,
                          .demand = [this](Position mark) { link_.raise_demand(mark); }};
    for (const TableName& table : is_for_all ? std::set<TableName>() : goal_.requested)
      options.tables.include.push_back(TablePattern::only(table.to_string()));
    SchemaComparison schemas(&setup_, subject_of_stage(setup_.config(), apply_.name), options, clock_, stop_);
    if (const std::string problem = schemas.compare().problem; !problem.empty())
      throw transient_error("the schemas " + problem);
    repair_schema_for_copy(schemas, *target_, fencing_token_);
  }

  // A standby with a trail of its own needs only what the apply that is at work has yet to write.
  [[noreturn]] void stand_by() {
    const auto [copies, position] = read_standing();
    if (position && copies.staged.empty() && copies.trail_id == trail_.oldest_segment().trail_id &&
        trail_.cursors()[apply_.name] < *position) {
      target_->make_read_position_durable();
      trail_.write_cursor(apply_.name, *position);
    }
    throw Standby();
  }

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
    std::vector<CapturedTable> tables;
    bool has_new_table = false;
    for (const CapturedTable& table : goal_.tables) {
      if (copies.staged.contains(table.schema.name)) continue;
      const auto copy = copies.direct.find(table.schema.name);
      if (copy == copies.direct.end()) tables.push_back(table);
      has_new_table = has_new_table || copy == copies.direct.end() || copy->second.revision == 0;
    }
    if (has_new_table && copies.trail_id &&
        (setup_.config().applies.size() > 1 || !apply_.conflicts.empty())) {
      require_sound_routes(setup_, apply_, stop_);
    }
    if (tables.empty() && copies.trail_id) return true;
    return await([&] { return what_must_be_copied_first(setup_, apply_, tables, *target_, stop_); });
  }

  // In a loop, the target's own schema changes may have renamed or dropped some.
  std::vector<CapturedTable> tables_on_target() {
    std::vector<CapturedTable> tables = goal_.tables;
    std::erase_if(tables, [&](const CapturedTable& table) {
      return role_.is_in_loop() && !target_->has_table(goal_.placement_of(table).target);
    });
    return tables;
  }

  // A table whose schema changes are still on their way goes by the name that it has here. If its key is
  // among those changes, its triggers stay as they are.
  void keep_versions() {
    std::vector<CapturedTable> tables = tables_on_target();
    const Manifest later{goal_.later};
    for (const auto& [name, copy] :
         goal_.later.empty() ? std::map<TableName, TableCopy>() : records_.read_copies().direct) {
      if (const CapturedTable* table = later.find(copy.table_id, name);
          table != nullptr && target_->has_table(copy.target())) {
        tables.emplace_back(*table).schema.name = name;
        tables.back().aliases = copy.aliases;
      }
    }
    try {
      versioned_ = role_.versioned(tables);
      target_->keep_versions(versioned_, setup_.site(apply_.database));
    } catch (const Error& error) {
      if (!error.is_lasting() || (goal_.later.empty() && !role_.is_in_loop())) throw;
      target_->rollback();
      versioned_.clear();
    }
  }

  LoadSettings load_settings() const { return {apply_.copy_bytes_per_second, &clock_, &board_}; }

  Position copy_first() {
    std::vector<TableLoad> tables = role_.loads_for(goal_, records_.read_copies().direct, clock_);
    load_tables(tables, *connect_source(stop_), pool_, load_settings(), stop_);
    const std::vector<std::string> lacking =
        apply_.copy == CopyMode::none ? std::vector<std::string>()
                                      : bring_unlogged_data(setup_, apply_, *target_, fencing_token_, stop_);
    // Schema changes since the tables were defined are still to be made, whatever their rows' age.
    const StoredCopies copies = records_.read_copies();
    Position oldest = copies.direct.empty() ? goal_.trail_start : not_logged_yet;
    for (const auto& [name, copy] : copies.direct) {
      oldest = std::min({oldest, copy.defined_at, copy.loaded ? copy.position : oldest});
    }
    target_->begin(fencing_token_);
    for (const std::string& why : lacking) {
      Omissions(*target_, pool_.apply_id)
          .add({.object_id = unlogged_data_id,
                .what = "data that no log carries",
                .why = why,
                .is_annotation = true});
    }
    target_->write_position(oldest);
    target_->commit();
    return oldest;
  }

  void start_following(Position position) {
    const StoredCopies copies = records_.read_copies();
    consistent_at_ = consistent_position(copies);
    link_.raise_demand(consistent_at_);
    for (const CapturedTable& table : goal_.later) {
      // It may wait only for a table that it is merged with.
      if (table.as_of <= position) continue;
      replan_at_ = std::min(replan_at_, table.as_of);
      if (table.as_of != not_logged_yet) link_.raise_demand(table.as_of);
    }
    const auto make_way = std::bind_front(&ApplySession::make_way_for_ddl, this);
    ApplierSettings settings =
        role_.applier_settings(*target_, ddl_.emplace(setup_, apply_, goal_, *target_, make_way), copies);
    settings.on_headway = [this] { note_sign_of_life(); };
    applier_.emplace(*target_, fencing_token_, trail_, position, std::move(settings), clock_, stop_);
    note_sign_of_life();
    if (copies.staged.empty()) return;
    const auto connect = [this](const std::stop_token& token) { return connect_source(token); };
    std::vector<TableLoad> loads = role_.loads_for(goal_, copies.staged, clock_);
    const DeferredDdl deferred = deferred_ddl();
    for (TableLoad& load : loads) load.is_reshaped = deferred.reshapes(load.copy.target());
    restager_.emplace(Restager::Job{loads, connect, load_settings(), role_.staging_settings(*target_),
                                    apply_.ddl == DdlPolicy::additive},
                      trail_, pool_, link_, stop_);
  }

  DeferredDdl deferred_ddl() { return {*target_, pool_.apply_id, apply_.ddl == DdlPolicy::additive}; }

  // Stored steps name things as they were, so they run first.
  void make_way_for_ddl(const std::set<TableName>& touched) {
    if (restager_ &&
        std::ranges::any_of(touched, [&](const TableName& table) { return restager_->stages(table); })) {
      restager_.reset();
      has_dropped_restager_ = true;
    }
    if (!restager_ && builder_) build_rest(*builder_);
  }

  void build_rest(SchemaBuilder& builder) {
    for (const Phase phase : {Phase::finish, Phase::statistics}) {
      if (builder.is_done()) return;
      builder.run(phase, stop_);
      note_omissions();
    }
  }

  // For `status`, which asks no database.
  void note_omissions() { folder_.set_omissions(Omissions(*target_, pool_.apply_id).all()); }

  // Once every table is in place: what was owed must work now, and sequences may have missed their marks.
  void complete_schema() {
    const std::string wanted = fmt::format("{:016x} {}", digest_.value_or(0), consistent_at_.to_string());
    const bool sets_sequences = target_->read_record("sequences", "set for") != wanted;
    if (!sets_sequences && deferred_ddl().empty()) return;
    const auto source = sets_sequences ? connect_source(stop_) : nullptr;
    // These have left the manifest before their new copy, and their DROP is still on its way.
    std::set<TableName> outdated;
    for (const auto& [name, copy] : records_.read_copies().direct) {
      if (copy.needs_copy) outdated.insert(copy.target());
    }
    target_->begin(fencing_token_);
    if (const std::string why = deferred_ddl().settle(true, outdated); !why.empty()) {
      const std::string resume = setup_.resume_command(apply_.name);
      throw operator_error(
          why,
          fmt::format("make that work on the target, then `{0}`; or go on without it with `{0} --ddl ignore`",
                      resume));
    }
    if (source) set_sequences(setup_, apply_, *source, *target_);
    target_->write_record("sequences", "set for", wanted);
    target_->commit();
    note_omissions();
  }

  void follow(SchemaBuilder& builder) {
    Housekeeper housekeeper(apply_, *target_, versioned_, clock_);
    bool is_complete = false;
    FenceWatch fence(folder_.fence(), clock_);
    std::optional<uint64_t> parked;
    note_omissions();
    for (uint64_t segment = 0;;) {
      const uint64_t seen = link_.wakeups.count();
      // In this order: a table is in the manifest before its changes are in the trail.
      applier_->refresh();
      if (apply_goal_digest(setup_, apply_) != digest_) return;
      const std::optional<Position> limit = fence.limit();
      const bool had_work = applier_->apply_next(limit);
      const Position position = applier_->position();
      if (ddl_->take_has_followed()) note_omissions();
      ping_target();
      if (limit && !had_work) {
        // Once it has reached the fence, the target must stand still.
        if (applier_->recorded_position() < *limit) applier_->record_position();
        fence.set_reached(applier_->recorded_position());
      }
      if (const uint64_t count = applier_->parking().count(); std::exchange(parked, count) != count) {
        folder_.set_parked(count);
      }
      if (has_dropped_restager_ || (ddl_ && ddl_->has_changed_tables()) || position >= replan_at_) {
        applier_->record_position();
        return release_trail();
      }
      housekeeper.tend(applier_->conflict_log(), !had_work && !limit);
      if (restager_ && restager_->is_ready_at(position)) {
        return restager_->publish(*target_, fencing_token_, position);
      }

      if (!restager_ && position >= consistent_at_) build_rest(builder);
      const bool is_consistent = !restager_ && position >= consistent_at_ && goal_.later.empty();
      if (is_consistent && !std::exchange(is_complete, true)) complete_schema();
      // Writing the cursor costs two syncs, so it is done now and then, or at once if that frees a segment.
      if (segment != applier_->recorded_segment() || release_interval_.due()) release_trail();
      segment = applier_->recorded_segment();
      board_.update([&](StageProgress& progress) {
        progress.position = position;
        progress.traffic += applier_->take_traffic();
        if (is_consistent) progress.copy.reset();
        progress.settled_on = is_consistent ? digest_ : std::nullopt;
      });
      if (!had_work) clock_.wait(link_.wakeups, seen, limit ? 1ms : 100ms, stop_);
    }
  }

  void note_sign_of_life() {
    board_.update([&](StageProgress& progress) { move_on(progress.heard_at_us, clock_.wall_time_us()); });
  }

  // With nothing to write, a target that has gone would not be missed.
  void ping_target() {
    if (std::exchange(heard_at_position_, applier_->recorded_position()) == applier_->recorded_position()) {
      if (clock_.elapsed() < heartbeat_due_at_) return;
      target_->read_position();
    }
    heartbeat_due_at_ = clock_.elapsed() + 1s;
    note_sign_of_life();
  }

  void release_trail() {
    if (has_dropped_restager_) return;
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
  FencingToken fencing_token_;
  CopyRecords records_;
  CopyGoal goal_;

  Position consistent_at_;
  Position replan_at_ = not_logged_yet;
  std::vector<TableSchema> versioned_;
  std::optional<SchemaBuilder> builder_;
  std::optional<DdlCoordinator> ddl_;
  std::optional<Applier> applier_;
  std::optional<Restager> restager_;
  bool has_dropped_restager_ = false;
  Interval release_interval_{clock_, 1s};
  Position released_;
  Position heard_at_position_;
  Duration heartbeat_due_at_{0};
};

}  // namespace

void run_apply_session(const Setup& setup, const ApplyConfig& apply, CaptureLink& link, ProgressBoard& board,
                       Clock& clock, const std::stop_token& stop) {
  ApplySession(setup, apply, link, board, clock, stop).run();
}

}  // namespace tandem
