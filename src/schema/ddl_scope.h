#pragma once

#include <map>
#include <set>
#include <vector>

#include "connector/target.h"
#include "copy/copy_records.h"
#include "rules/rule_set.h"
#include "rules/table_filter.h"

namespace tandem {

bool selects_all(const std::vector<TableFilter>& filters, const TableAliases& table);

// Which part of the source an apply replicates.
struct SourceScope {
  // The capture's and the apply's. A table must pass all.
  std::vector<TableFilter> filters;
  // Rules filter rows or map tables.
  bool has_rules = false;
  // A map, or a choice that was made on another host, may leave out what an object needs.
  bool is_partial = false;
};

// Tells which alterations of one schema change concern an apply: those of the tables that it has a record of
// or is to get, and those of the objects around them.
class DdlScope {
 public:
  // The references must outlive it.
  DdlScope(const SchemaChange& change, Position position, const SourceScope& intake, const RuleSet& rules,
           const StoredCopies& copies, Target& target);

  bool has_rules() const { return has_rules_; }

  bool includes(const Alteration& alteration);
  // The name of the alteration's table in the copy records: its name before any rename.
  TableName recorded_name(const Alteration& alteration) const;
  // If only some tables are replicated, an object outside tables, such as a view, may need one that is not.
  bool is_optional(const Alteration& alteration) const {
    return !takes_everything_ && !alteration.latest().belongs_to_table();
  }

 private:
  const TableCopy* record_of(const TableName& table) const;
  bool includes_table(const Definition& table, const TableName& name);

  Position position_;
  const std::vector<TableFilter>& filters_;
  const StoredCopies& copies_;
  Target& target_;
  const RuleSet& rules_;
  bool has_rules_;
  bool takes_everything_;
  std::set<TableName> created_;
  std::set<TableName> had_no_logged_rows_;
  std::map<TableName, TableName> old_names_;
  std::set<std::string> schemas_;
  std::map<TableName, bool> unrecorded_;
};

}  // namespace tandem
