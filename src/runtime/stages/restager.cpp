// Staging rows may replace a table's rows only when both stand at the same position, and the apply must wait
// while that last gap is closed. So the background thread narrows the gap first. It then sets `handed_over_`
// and ends, after which only the apply's thread uses the staging applier.

#include "runtime/stages/restager.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "copy/copy_records.h"
#include "copy/inheritance.h"
#include "runtime/plan/copy_start.h"
#include "schema/deferred_ddl.h"

namespace tandem {

namespace {

std::set<TableName> names_of(const std::vector<TableLoad>& tables) {
  std::set<TableName> names;
  for (const TableLoad& table : tables) names.insert(table.copy.name);
  return names;
}

// A table that awaits its first copy has had no rows replicated, so any rows are the user's and must not be
// deleted. The exception has a position: it was given the rows of a table that it replaced.
void require_no_own_rows(const TableCopy& copy, Target& target) {
  if (copy.loaded || copy.position != Position() ||
      !target.tables().has_rows(copy.target(), copy.placement.shard_key))
    return;
  throw operator_error(
      fmt::format("the target has rows of its own in {}, which is waiting for its first copy",
                  copy.name.to_string()),
      "give the source those of the rows that it lacks, and then `tandem recopy` the table");
}

}  // namespace

Restager::Restager(Job job, Trail trail, const WriterPool& pool, CaptureLink& link,
                   const std::stop_token& stop)
    : names_(names_of(job.tables)),
      job_(std::move(job)),
      trail_(std::move(trail)),
      pool_(pool),
      link_(link),
      pass_stop_on_(stop, [this] { stop_.request_stop(); }),
      thread_([this, label = log::thread_label()] {
        log::set_thread_label(label);
        try {
          work(stop_.get_token());
        } catch (...) {
          const std::lock_guard lock(mutex_);
          failure_ = std::current_exception();
        }
        link_.wakeups.notify();
      }) {}

Restager::~Restager() {
  stop_.request_stop();
  thread_.join();
}

void Restager::work(const std::stop_token& stop) {
  if (std::ranges::any_of(job_.tables, [](const TableLoad& table) { return !table.copy.loaded; })) {
    const auto source = job_.connect_source(stop);
    try {
      load_tables(job_.tables, *source, pool_, job_.load, stop);
    } catch (const Error& error) {
      std::vector<TableSchema> planned;
      planned.reserve(job_.tables.size());
      for (const TableLoad& table : job_.tables) planned.push_back(table.stored);
      if (error.is_lasting()) require_unchanged(planned, *source);
      throw;
    }
  }
  Position newest;
  for (const TableLoad& table : job_.tables) newest = std::max(newest, table.copy.newest_position());
  link_.raise_demand(newest);
  start_catching_up(stop);

  // The apply stalls during the final catch-up, so repeat until a round is short or no longer gets shorter.
  Clock& clock = *job_.load.clock;
  for (Duration last_round = Duration::max();;) {
    std::unique_lock lock(mutex_);
    const Position applied = applied_;
    lock.unlock();
    const Duration start = clock.elapsed();
    catch_up_to(applied);
    const Duration round = clock.elapsed() - start;
    if (applied < newest) {
      clock.sleep(20ms, stop);
    } else if (round < 200ms || round >= std::exchange(last_round, round)) {
      break;
    }
  }
  const std::lock_guard lock(mutex_);
  handed_over_ = true;
}

void Restager::start_catching_up(const std::stop_token& stop) {
  target_ = pool_.connect(stop);
  ApplierSettings settings = job_.settings;
  Position oldest = job_.tables.front().copy.position;
  for (const TableLoad& table : job_.tables) {
    oldest = std::min(oldest, table.copy.position);
    settings.writes.destinations.push_back({table.copy, target_->staging().staging_name(table.copy.name)});
  }
  settings.record_progress = [this](Position position) {
    for (const TableLoad& table : job_.tables) {
      TableCopy copy = table.copy;
      copy.position = std::max(copy.position, position);
      CopyRecords(*target_, pool_.apply_id).write_copy(copy);
    }
  };
  applier_.emplace(*target_, pool_.token_for_staging(), trail_, oldest, std::move(settings), *job_.load.clock,
                   stop);
}

void Restager::catch_up_to(Position position) {
  TANDEM_ASSERT(applier_.has_value());
  applier_->refresh();
  for (bool more = true; more;) {
    more = applier_->position() < position && applier_->apply_next(position);
    const std::lock_guard lock(mutex_);
    needs_trail_after_ = applier_->recorded_position();
  }
}

bool Restager::is_ready_at(Position applied) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  applied_ = applied;
  return handed_over_;
}

std::optional<Position> Restager::needs_trail_after() const {
  const std::lock_guard lock(mutex_);
  return needs_trail_after_;
}

void Restager::publish(Target& target, const FencingToken& fencing_token, Position position) {
  catch_up_to(position);
  // The applier may be past `position`, over a stretch of the trail that holds no transaction.
  TANDEM_ASSERT(applier_.has_value() && applier_->position() >= position);
  CopyRecords records(target, pool_.apply_id);
  target.transaction().begin(fencing_token);
  const StoredCopies copies = records.read_copies();
  std::set<TableName> replaced;
  for (const TableLoad& table : job_.tables) {
    const auto old = copies.direct.find(table.copy.name);
    if (old != copies.direct.end() && !table.is_merged_without_shard_key)
      require_no_own_rows(old->second, target);
    if (table.joins_others) continue;
    if (old != copies.direct.end() && old->second.placement.shard_key != table.copy.placement.shard_key) {
      target.tables().delete_all(old->second.target(), old->second.placement.shard_key);
    }
    target.tables().delete_all(table.copy.target(), table.copy.placement.shard_key);
    replaced.insert(table.copy.target());
  }
  DeferredDdl deferred(target, pool_.apply_id, job_.keeps_data);
  deferred.reshape(replaced);
  std::vector<std::string> names;
  for (const TableLoad& table : job_.tables) {
    const TableCopy& staged = table.copy;
    if (!table.inherits_progress_of.empty()) {
      move_progress(target.staging().staging_name(staged.name), staged.tracked_as(), target);
    }
    try {
      target.staging().insert_from_staging(table.schema, staged.target());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::rejected) throw;
      throw operator_error(
          fmt::format("cannot put the new copy of {} in place: {}", staged.name.to_string(), error.what()),
          "the source's rows break that constraint or index, so drop it on the target and `tandem resume` "
          "the apply");
    }
    records.erase_copy(staged);
    TableCopy live = staged;
    live.staged = false;
    live.position = position;
    records.erase_ranges(live);
    records.write_copy(live);
    names.push_back(live.name.to_string());
  }
  deferred.settle(false);
  target.progress().write_position(position);
  target.transaction().commit();
  log::info("the new copy of {} is in place at position {}", name_some(names), position.to_string());
}

}  // namespace tandem
