#pragma once

#include "apply/row/cascade_applier.h"
#include "apply/row/handler_runner.h"

namespace tandem {

// Folds the changes of consecutive source transactions into sets, and says when the batch should commit.
class BatchBuilder {
 public:
  // The references must outlive it.
  BatchBuilder(TargetTransaction& transaction, IncomingTransaction& incoming, HandlerRunner& handlers,
               CascadeApplier& cascades, const Dependencies& parked, const WriteSettings& settings,
               Clock& clock)
      : transaction_(transaction),
        incoming_(incoming),
        handlers_(handlers),
        cascades_(cascades),
        parked_(parked),
        settings_(settings),
        clock_(clock) {}

  // The incoming transaction's next row change or message. Throws a `rejected` error, now or later, if
  // anything is not as expected or must wait for a parked transaction.
  void add(const Change& change);

  // These two are for between source transactions.

  // The batch has grown large, or has held its locks for long.
  bool is_full() const;
  // A commit lets the target reuse the space of old row versions, so a backlog of updates needs them often.
  // Each commit also makes it prune the same pages again. One after every second part measured fastest.
  bool wants_commit() const { return transaction_.size().parts_with_updates >= 2; }

 private:
  void add_row(const Change& change);
  bool needs_row_path(const TableBinding& binding, const Change& change) const;

  TargetTransaction& transaction_;
  IncomingTransaction& incoming_;
  HandlerRunner& handlers_;
  CascadeApplier& cascades_;
  const Dependencies& parked_;
  const WriteSettings& settings_;
  Clock& clock_;
};

}  // namespace tandem
