#pragma once

#include "rules/bound_rules.h"

namespace tandem {

// The rules on a table's way from its source to a target.
struct RuleChain {
  bool is_plain() const { return capture.is_plain() && apply.is_plain(); }
  bool has_maps() const { return capture.has_maps() || apply.has_maps(); }

  RuleSet capture;
  RuleSet apply;
};

// Turns a source's rows into those that the target should have, by the capture's rules and then the apply's.
// For one thread.
class RowTransform {
 public:
  // Throws a usage error if a rule does not fit the table. Rules see `moment` as the rows' transaction.
  RowTransform(const RuleChain& rules, const TableSchema& stored, const TableAliases& aliases,
               TransactionHeader moment = {});

  const TableSchema& stored() const { return capture_.input(); }
  // The table as the trail has it, after the capture's rules.
  const TableSchema& logged() const { return *capture_.schema(); }
  const TableAliases& logged_aliases() const { return logged_aliases_; }
  // The table after the apply's rules too, but still under its name in the trail.
  const TableSchema& schema() const { return *apply_.schema(); }
  Placement placement() const;
  bool keeps_rows() const { return capture_.keeps_rows() && apply_.keeps_rows(); }
  bool keeps_subset() const { return capture_.plan().keeps_subset() && apply_.plan().keeps_subset(); }

  // These are as in ColumnMap.
  std::optional<size_t> source_of(size_t column) const;
  std::optional<Value> constant_of(size_t column, Arena& arena) const;
  bool is_comparable(size_t column) const;

  // Empty if the row is not wanted. Valid until the next call.
  Row pass(Row row) {
    const Row logged = capture_.pass_row(moment_, row);
    return logged.empty() ? logged : apply_.pass_row(moment_, logged);
  }

  BoundRules& capture() { return capture_; }
  BoundRules& apply() { return apply_; }

 private:
  TransactionHeader moment_;
  BoundRules capture_;
  TableAliases logged_aliases_;
  BoundRules apply_;
};

}  // namespace tandem
