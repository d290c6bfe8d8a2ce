#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "apply/queue/error_queue.h"
#include "apply/row/row_applier.h"

namespace tandem {

struct ParkingSettings {
  std::string apply_id;
  // Otherwise the apply stops, and the queue only shows why.
  bool parks = false;
  // Even so, it parks what a handler has failed on, and what must come after.
  bool parks_for_handlers = false;
  uint64_t limit_bytes = 0;
  // Changes are parked as the trail has them, so that a retry goes by the rules as they are then.
  bool encrypts = false;
  ErrorQueue::Key key;
};

// What becomes of the transactions that cannot be applied, and of those that must come after them.
class Parking {
 public:
  // The references must outlive it. Without settings, a conflict is only thrown.
  Parking(TargetTransaction& transaction, IncomingTransaction& incoming, RowApplier& rows, DdlApplier& ddl,
          Dependencies& dependencies, std::optional<ParkingSettings> settings);

  // Brings the dependencies up to date. Between target transactions, before new ones are applied.
  void learn_dependencies();
  // Not counting one that has stopped the apply.
  uint64_t count() const { return parked_.size(); }

  // For the incoming transaction. `record_progress` runs in the target transaction that applies or
  // parks it. Throws Conflict if the apply must stop.
  // One with schema changes is never parked.
  void apply_or_park(ChangeStream& changes, RowOptions options, bool is_skipped,
                     const std::function<void()>& record_progress);
  // Oldest first. Returns why it stays parked, or nothing if it was applied.
  std::optional<std::string> retry(uint64_t id, std::optional<Method> one_off);
  void remove(uint64_t id);
  // Why the transaction at that position is parked, if it is.
  std::optional<std::string> reason_at(Position position) const;

  // The entry for the transaction that stopped the apply goes when the apply passes it.
  std::optional<Position> position_of_stop(uint64_t id) const;
  bool is_past_stop(Position position) const { return stop_ && position >= stop_->header.position; }
  // In the target transaction that records `position`, and after its commit.
  void remove_stop_if_past(Position position);
  void forget_stop_if_past(Position position);

 private:
  void learn_dependencies_before(uint64_t id);
  std::optional<uint64_t> blocker_of(ChangeStream& changes, bool is_retry);
  bool park(ChangeStream& changes, ParkedTransaction parked, const std::function<void()>& record_progress);
  [[noreturn]] void stop(ChangeStream& changes, const Conflict& conflict);
  void remember(ParkedTransaction parked);
  void forget(uint64_t id);

  TargetTransaction& transaction_;
  IncomingTransaction& incoming_;
  RowApplier& rows_;
  DdlApplier& ddl_;
  Dependencies& dependencies_;
  std::optional<ParkingSettings> settings_;
  ErrorQueue queue_;
  // Without their conflicts, which can be large.
  std::map<uint64_t, ParkedTransaction> parked_;
  std::map<Position, std::string> reasons_;
  uint64_t bytes_ = 0;
  std::optional<ParkedTransaction> stop_;
  // The dependencies cover the parked transactions up to this one.
  uint64_t learnt_through_ = 0;
};

}  // namespace tandem
