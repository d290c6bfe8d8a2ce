#pragma once

#include <unordered_map>

#include "rules/bound_rules.h"

namespace tandem {

// Maps a log's changes without filtering them, to tell which mapped rows they touch. For one thread.
class Outliner {
 public:
  // `tables` has the aliases of the log's tables.
  Outliner(RuleSet rules, std::map<TableName, TableAliases> tables, BoundRules::Naming naming)
      : rules_(std::move(rules)), aliases_(std::move(tables)), naming_(naming) {}

  // Valid until the next call. A change that cannot be mapped comes back as a truncate, meaning "any row".
  Change outline(const Change& change);

 private:
  struct Table {
    std::unique_ptr<BoundRules> rules;
    // Set instead of `rules` if those do not fit the table. It has only a name.
    SharedSchema renamed;
  };

  RuleSet rules_;
  std::map<TableName, TableAliases> aliases_;
  BoundRules::Naming naming_;
  std::unordered_map<SharedSchema, Table> tables_;
};

}  // namespace tandem
