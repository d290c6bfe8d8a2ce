#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/definition.h"

// What an engine is told in order to rewrite definitions for a mapping.

namespace tandem {

struct ColumnMapping {
  // The new name, or nothing if the column is left out.
  std::optional<std::string> name;
  // A rule computes the column's values.
  bool is_set = false;
  // The new type, or empty if the column keeps its own.
  std::string type;
};

struct Additions {
  std::vector<Column> columns;
  // The new key's columns, by their new names. Empty if the table keeps its own key.
  std::vector<std::string> key;
};

struct TableMapping {
  TableName name;
  TableAliases aliases;
  // The table gets another name, or other columns.
  bool is_mapped = false;
  // Other tables have the same new name, so only its columns and its key count.
  bool is_merged = false;
  // It is partitioned, and its partitions become one plain table.
  bool is_flattened = false;
  std::function<ColumnMapping(const std::string&)> column;
  // What the rules add. Takes the names of the table's columns, if the definition has them.
  std::function<Additions(const std::vector<std::string>&)> additions;
};

// For a table or a sequence.
using SchemaMap = std::function<TableMapping(const TableName&, const TableAliases&)>;

// What becomes of a definition. The first result, if it has the same id, is the object itself.
using Remap = std::vector<Definition> (*)(const Definition&, const SchemaMap&);

// Set on a table that was mapped.
inline const std::string mapped_fact = "mapped";

// Set on the key of a merged table.
inline const std::string shared_key_fact = "shared";

// The new name of an index or the like, which must not clash with the old table's. If orders becomes
// eu_orders, orders_pkey becomes eu_orders_pkey.
std::string renamed_part(const std::string& part, const TableName& table, const TableName& new_table);

}  // namespace tandem
