#pragma once

#include <set>
#include <string>

#include "apply/row/handler_runner.h"
#include "apply/transaction/change_stream.h"

namespace tandem {

// Applies the incoming transaction's schema changes and sequence updates, in order among its rows.
class DdlApplier {
 public:
  // The references must outlive it.
  DdlApplier(TargetTransaction& transaction, IncomingTransaction& incoming, HandlerRunner& handlers,
             const WriteSettings& settings)
      : transaction_(transaction), incoming_(incoming), handlers_(handlers), settings_(settings) {}

  // Call before writing a transaction with schema changes. Returns whether to make them. Throws Conflict if
  // the apply must stop, as it must before reshaping one of the `held` tables, which have parked changes.
  bool prepare(ChangeStream& changes, bool is_skipped, const std::set<std::string>& held);
  // `number` is the change's place among all the transaction's changes, from 1.
  void follow(const Change& change, bool makes_it, uint64_t number);
  // Call even if IncomingTransaction::admit() refused the transaction.
  void add_sequence_update(const Change& change);

  // On a target where DDL commits implicitly, a crash leaves a transaction half applied. Returns the number
  // of the last schema change that was begun, or 0. The changes before that number are committed.
  uint64_t begun_at();
  void forget_begun();

 private:
  DdlAction action_for(const SchemaChange& change) const;

  TargetTransaction& transaction_;
  IncomingTransaction& incoming_;
  HandlerRunner& handlers_;
  const WriteSettings& settings_;
};

}  // namespace tandem
