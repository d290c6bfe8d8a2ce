#pragma once

#include <unordered_map>

#include "rules/bound_rules.h"

namespace tandem {

// Tells which mapped rows the changes of a log are about. For one thread.
class Outliner {
 public:
  // `tables` has the aliases of the log's tables.
  Outliner(RuleSet rules, std::map<TableName, TableAliases> tables, BoundRules::Naming naming)
      : rules_(std::move(rules)), aliases_(std::move(tables)), naming_(naming) {}

  // Valid until the next call. A change that cannot be mapped comes as a truncate, which is about any row.
  Change outline(const Change& change);

 private:
  struct Table {
    std::unique_ptr<BoundRules> rules;
    // Without rules.
    SharedSchema renamed;
  };

  RuleSet rules_;
  std::map<TableName, TableAliases> aliases_;
  BoundRules::Naming naming_;
  std::unordered_map<SharedSchema, Table> tables_;
};

}  // namespace tandem
