// sqlite/catalog/ reads and models the database's tables, indexes and foreign keys, from pragmas and the
// stored SQL. Start with Table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// An SQL condition on sqlite_master's `name` that leaves out SQLite's and Tandem's own objects.
constexpr std::string_view is_user_object =
    R"(name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name NOT GLOB '_tandem*')";

// A query for the names of the tables in which virtual tables keep their data. SQLite goes by the name
// alone, but a full-text table with external content has no "_content" table: that one is the user's.
constexpr std::string_view shadow_tables = R"(
  SELECT s.name FROM pragma_table_list s WHERE s.type = 'shadow' AND NOT EXISTS (
    SELECT 1 FROM sqlite_master v WHERE lower(v.name) || '_content' = lower(s.name)
      AND replace(lower(v.sql), ' ', '') GLOB '*[^a-z0-9_]content=*'))";

enum class Affinity { none, text, numeric, real };

struct Table {
  struct Column {
    std::string name;
    std::string declared_type;
    Affinity affinity = Affinity::none;
    bool never_null = false;
    bool generated = false;
    // SQL; empty if there is none.
    std::string default_value;
    std::string collation;
  };

  struct Term {
    // Nothing for an expression.
    std::optional<size_t> column;
    // SQL.
    std::string expression;
    std::string collation;
  };

  struct UniqueIndex {
    std::vector<Term> terms;
    std::string predicate;
    // Every column on which its entries depend.
    std::vector<size_t> inputs;
    bool is_primary_key = false;
  };

  std::string name;
  // Includes generated columns. Column numbers in this struct index this list, unless stated otherwise.
  std::vector<Column> columns;
  // The columns that are not generated. schema() has just these.
  std::vector<size_t> stored;
  bool without_rowid = false;
  // The INTEGER PRIMARY KEY, if there is one.
  std::optional<size_t> rowid_column;
  // SQL for the rowid. Empty if there is none, or if columns hide all its names.
  std::string rowid;
  // The primary key's index comes first.
  std::vector<UniqueIndex> unique_indexes;

  // The index that can be a key: over stored columns that are never null. Null if there is none, or if
  // the rowid column is the key.
  const UniqueIndex* key_index() const;
  // Positions among the stored columns, in index order.
  std::vector<size_t> key() const;
  // The stored columns, by position among them, on which unique indexes other than `except` depend.
  std::vector<size_t> constrained(const UniqueIndex* except) const;
  // The rowid is not a column, so VACUUM or a dump and reload may renumber the rows.
  bool has_hidden_rowid() const { return !without_rowid && !rowid_column; }
  size_t stored_position(size_t column) const;
  TableSchema schema() const;
};

Affinity affinity_of(std::string_view declared_type);

// Nothing if there is no such ordinary table.
std::optional<Table> read_table(Database& database, const std::string& name);

inline TableAliases aliases_of(const std::string& table) {
  return {{"main." + table, "public." + table}, {table}};
}
std::vector<SourceTable> list_tables(Database& database);

// SQL for a value, and an SQL condition for the rows with this shard key.
std::string literal_of(const Value& value);
std::string condition_for(const ShardKey& shard_key);

std::string column_list(const TableSchema& table);

}  // namespace tandem::sqlite
