#pragma once

#include <set>
#include <string>

#include "apply/row/handler_runner.h"
#include "apply/transaction/change_stream.h"

namespace tandem {

// Takes the incoming transaction's schema changes and sequence updates, in their place among its rows.
class DdlApplier {
 public:
  // The references must outlive it.
  DdlApplier(TargetTransaction& transaction, IncomingTransaction& incoming, HandlerRunner& handlers,
             const WriteSettings& settings)
      : transaction_(transaction), incoming_(incoming), handlers_(handlers), settings_(settings) {}

  // Before a transaction with schema changes is written. Returns whether they are to be made. Throws Conflict
  // if the apply must stop there, as it must before changing one of the `held` tables.
  bool prepare(ChangeStream& changes, bool is_skipped, const std::set<std::string>& held);
  // `number` is its place among all the transaction's changes, from 1.
  void follow(const Change& change, bool makes_it, uint64_t number);
  // Whether or not its transaction is admitted.
  void add_sequence_update(const Change& change);

  // Where each schema change commits by itself, a crash leaves a transaction half applied. This is the number
  // of the last schema change that it had begun, or 0.
  uint64_t begun_at();
  void forget_begun();

 private:
  DdlTurn turn_for(const SchemaChange& change) const;

  TargetTransaction& transaction_;
  IncomingTransaction& incoming_;
  HandlerRunner& handlers_;
  const WriteSettings& settings_;
};

}  // namespace tandem
