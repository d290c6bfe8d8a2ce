#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "connector/schema_editor.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Of a table or a view, such as a column or a trigger.
bool is_part(ObjectKind kind);
bool has_index(const Definition& part);
// Its place among its table's columns or parents.
int number_of(const Definition& part);

// SQL for the value that the source's rows got when the column was added. `neighbours` may hold its
// partitions'.
std::string first_value_of(const Definition& column, const std::vector<Alteration>& neighbours);

// What one schema change does to tables, where that depends on more than one definition. A change lists each
// table's own columns and constraints, while the target passes many of them from parent to child by itself.
// Both arguments must outlive it.
class TableChanges {
 public:
  TableChanges(Connection& connection, const std::vector<Alteration>& alterations);

  // Null if the change does not touch it.
  const Alteration* find(const std::string& id) const;
  bool drops(const TableName& relation) const { return dropped_.contains(relation); }
  // The change gives it a parent.
  bool is_attached(const TableName& table);
  bool is_unlogged(const TableName& table) { return on_target(table).is_unlogged; }
  // The target has the table that a link names, or is about to.
  bool has_parent(const Definition& link);

  // The target does this to the part when it does the same to its table's parent, or type.
  bool follows_parent(const Alteration& alteration);
  // These are for a new part.
  bool comes_from_parent(const Alteration& alteration);
  bool comes_with_table(const Definition& part);
  // It was dropped with ONLY, so the children keep theirs.
  bool leaves_to_children(const Definition& part) const {
    return made_local_.contains({part.kind, part.part});
  }
  // A partition had its own part of that name, which now comes from this one.
  bool takes_over(const Definition& part) const { return made_inherited_.contains({part.kind, part.part}); }
  // Retyping a column, and REINDEX CONCURRENTLY, make the same index or constraint again under another id.
  bool is_remade(const Alteration& alteration);

  // With only some tables, or with a mapping, nothing else may create an object's schema.
  std::string provide_schema(const Definition& object) const;
  // Before 16, a child may not repeat how its parent generates a column.
  std::string create_table(const Definition& table, bool repeats_generation);
  std::string add_column(const Definition& column) const;
  std::string retype(const Definition& column, DdlOptions::Rows rows);

 private:
  struct Found {
    bool exists = false;
    bool is_unlogged = false;
    bool is_child = false;
    bool is_foreign = false;
  };

  const Found& on_target(const TableName& table);
  bool is_declared_with_table(const Definition& not_null) const;
  std::vector<std::string> table_elements(const std::vector<const Definition*>& parts, size_t parents,
                                          bool lists_columns, bool repeats_generation) const;

  Connection& connection_;
  const std::vector<Alteration>& alterations_;
  std::map<std::string, const Alteration*> by_id_;
  std::map<TableName, std::vector<const Alteration*>> parts_;
  std::set<TableName> dropped_;
  std::set<TableName> created_;
  std::set<std::pair<ObjectKind, std::string>> made_local_;
  std::set<std::pair<ObjectKind, std::string>> made_inherited_;
  std::map<TableName, Found> found_;
};

}  // namespace tandem::postgres
