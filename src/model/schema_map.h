#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/definition.h"

// What an engine is told in order to rewrite definitions for a mapping.

namespace tandem {

struct ColumnFate {
  // Nothing if it is left out.
  std::optional<std::string> name;
  // It has other values.
  bool is_set = false;
  // Empty if it keeps its own.
  std::string type;
};

struct Additions {
  std::vector<Column> columns;
  // By their new names. Empty if the table's own key serves.
  std::vector<std::string> key;
};

struct TableFate {
  TableName name;
  TableAliases aliases;
  // It has another name, or other columns.
  bool is_mapped = false;
  // Other tables have the same new name, so only its columns and its key count.
  bool is_merged = false;
  // It is partitioned, and its partitions become one plain table.
  bool is_flattened = false;
  std::function<ColumnFate(const std::string&)> column;
  // Takes the table's columns, if the definition has them.
  std::function<Additions(const std::vector<std::string>&)> additions;
};

// For a table or a sequence.
using SchemaMap = std::function<TableFate(const TableName&, const TableAliases&)>;

// What becomes of a definition. The first result, if it has the same id, is the object itself.
using Remap = std::vector<Definition> (*)(const Definition&, const SchemaMap&);

// The fact that a table has if it was mapped.
inline const std::string mapped_fact = "mapped";

// The fact that the key of a merged table has.
inline const std::string shared_key_fact = "shared";

// For an index or the like, whose name must be free beside the table's new one.
std::string renamed_part(const std::string& part, const TableName& table, const TableName& new_table);

}  // namespace tandem
