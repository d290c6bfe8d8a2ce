#pragma once

#include <string>
#include <vector>

#include "connector/change_probe.h"
#include "connector/source.h"
#include "model/settings/validation_rule.h"
#include "rules/table_map.h"
#include "verify/table_pair.h"

namespace tandem {

// What is to be compared of a source table, before the target has been asked.
struct ShapedTable {
  // The source's types on both sides. Computed columns come last.
  BySide<TableSchema> schemas;
  PairTerms terms;
  std::string modified;
  // No column is dropped or renamed, so an expression over the source's columns works on the target too.
  bool keeps_columns = true;

  // Also appends the key's columns that the schemas lack.
  void set_key(const BySide<std::vector<Column>>& key);
};

// Applies the user's rules to source tables. For each setting, the first rule that has it counts; conditions
// and ignored columns add up.
class TableShaper {
 public:
  // With `columns`, only those are compared, beside the key. Throws a usage error for a pattern that is not
  // valid.
  TableShaper(std::vector<ValidationRule> rules, std::vector<std::string> columns);

  TableName target_name(const SourceTable& table) const {
    return map_.name_of(table.schema.name, table.aliases);
  }
  // Throws a usage error for a column that the table lacks.
  ShapedTable shape(const SourceTable& table, const std::vector<std::string>& ignored,
                    const Subscribed& subscribed) const;
  // Throws a usage error for a pattern that matches no table, or no column of its tables.
  void require_matches(const std::vector<SourceTable>& tables) const;

 private:
  struct Rule {
    ValidationRule written;
    TablePattern table;
    std::vector<TablePattern> ignored;
  };

  void add_columns(const SourceTable& table, const std::vector<size_t>& key,
                   const std::vector<std::string>& sent, ShapedTable& shaped) const;

  std::vector<Rule> rules_;
  TableMap map_;
  std::vector<std::string> columns_;
};

}  // namespace tandem
