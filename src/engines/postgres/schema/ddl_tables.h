#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "connector/schema_editor.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Whether the kind is a part of a table or a view, such as a column or a trigger.
bool is_part(ObjectKind kind);
bool has_index(const Definition& part);
// The part's position among its table's columns or parents.
int number_of(const Definition& part);

// SQL for the value that the source's rows got when the column was added. For a partitioned table, the value
// is found on a partition's column among `neighbours`.
std::string first_value_of(const Definition& column, const std::vector<Alteration>& neighbours);

// Answers questions about one schema change that involve several definitions. The change lists the columns
// and constraints of every child table, but the target propagates many of them from the parent by itself, and
// those must not be applied twice. Both arguments must outlive it.
class TableChanges {
 public:
  TableChanges(Connection& connection, const std::vector<Alteration>& alterations);

  // Null if the change does not touch that object.
  const Alteration* find(const std::string& id) const;
  bool drops(const TableName& relation) const { return dropped_.contains(relation); }
  // The change gives the table a parent.
  bool is_attached(const TableName& table);
  bool is_unlogged(const TableName& table) { return on_target(table).is_unlogged; }
  // The target has the parent that `link` names, or this change creates it.
  bool has_parent(const Definition& link);

  // Whether the target applies this alteration by itself when the table's parent, or its type, is altered.
  bool follows_parent(const Alteration& alteration);
  // For a new part: whether the parent's DDL creates it, or its own table's CREATE TABLE does.
  bool comes_from_parent(const Alteration& alteration);
  bool comes_with_table(const Definition& part);
  // The part was dropped with ONLY, so the children keep their copies.
  bool leaves_to_children(const Definition& part) const {
    return made_local_.contains({part.kind, part.part});
  }
  // A partition had its own part of that name, and now inherits it from `part`.
  bool takes_over(const Definition& part) const { return made_inherited_.contains({part.kind, part.part}); }
  // Retyping a column, and REINDEX CONCURRENTLY, make the same index or constraint again under another id.
  bool is_remade(const Alteration& alteration);

  // SQL that creates the object's schema if it is missing, as it may be with a table filter or a map.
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
