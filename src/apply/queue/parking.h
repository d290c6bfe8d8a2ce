// apply/queue/ is the error queue: transactions that could not be applied, kept on the target for a retry.
// Start with Parking, which decides what goes there; ErrorQueue is the storage.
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
  // If false, a conflict stops the apply, and the queue only shows why.
  bool parks = false;
  // Even without `parks`, park a transaction that a handler failed on, and those that depend on it.
  bool parks_for_handlers = false;
  uint64_t limit_bytes = 0;
  // Changes are parked as the trail has them, so that a retry uses the rules of that time. They may therefore
  // hold values that the rules hide from the target, and then need encrypting.
  bool encrypts = false;
  ErrorQueue::Key key;
};

// Parks a transaction that cannot be applied, and any later one that depends on it, or else stops the apply.
class Parking {
 public:
  // The references must outlive it. Without settings, a conflict is only thrown.
  Parking(TargetTransaction& transaction, IncomingTransaction& incoming, RowApplier& rows, DdlApplier& ddl,
          Dependencies& dependencies, std::optional<ParkingSettings> settings);

  // Brings the dependencies up to date. Call between target transactions, before applying new changes.
  void learn_dependencies();
  // Excludes the entry of a transaction that stopped the apply.
  uint64_t count() const { return parked_.size(); }

  // `record_progress` runs in the target transaction that applies or parks `changes`. Throws Conflict if the
  // apply must stop. A transaction with schema changes is never parked.
  void apply_or_park(ChangeStream& changes, RowOptions options, bool is_skipped,
                     const std::function<void()>& record_progress);
  // Retry the oldest first. Returns why the transaction stays parked, or nothing if it was applied.
  std::optional<std::string> retry(uint64_t id, std::optional<Method> one_off);
  void remove(uint64_t id);
  // Why the transaction at that position is parked, if it is.
  std::optional<std::string> reason_at(Position position) const;

  // A "stop" is the queue's entry for the transaction that stopped the apply. It is removed once the apply
  // passes that transaction.
  std::optional<Position> position_of_stop(uint64_t id) const;
  bool is_past_stop(Position position) const { return stop_ && position >= stop_->header.position; }
  // Call the first in the target transaction that records `position`, and the second after its commit.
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
  // By id. The conflict reports are dropped, since they can be large.
  std::map<uint64_t, ParkedTransaction> parked_;
  std::map<Position, std::string> reasons_;
  uint64_t bytes_ = 0;
  std::optional<ParkedTransaction> stop_;
  // The dependencies cover the parked transactions up to this id.
  uint64_t learnt_through_ = 0;
};

}  // namespace tandem
