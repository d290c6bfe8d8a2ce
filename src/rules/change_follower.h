#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "model/schema_change.h"
#include "rules/bound_rules.h"
#include "rules/table_filter.h"

namespace tandem {

// Binds the rules of a reader without a target database to each schema that it meets. No copy could bring
// such a reader what it has missed, so a selected table stays selected when it is renamed. For one thread.
class ChangeFollower {
 public:
  using FindAliases = std::function<TableAliases(const TableName&, Position)>;

  ChangeFollower(RuleSet rules, TableFilter tables, FindAliases find_aliases)
      : rules_(std::move(rules)), tables_(std::move(tables)), find_aliases_(std::move(find_aliases)) {}

  const RuleSet& rules() const { return rules_; }
  bool selects(const TableName& table, const TableAliases& aliases) const {
    return tables_.selects(rules_.plan_for(table, aliases).all_names());
  }
  void learn(const SchemaChange& change);
  // Null if none of its changes are wanted. Valid until learn().
  BoundRules* rules_for(const Change& change, Position position);

 private:
  RuleSet rules_;
  TableFilter tables_;
  FindAliases find_aliases_;
  std::unordered_map<const TableSchema*, std::unique_ptr<BoundRules>> bound_;
};

}  // namespace tandem
