#pragma once

#include <string>
#include <vector>

#include "connector/table_writer.h"
#include "engines/sqlite/catalog/catalog.h"
#include "engines/sqlite/catalog/foreign_keys.h"

namespace tandem::sqlite {

// A table on the target, matched up with one source schema. In its SQL, a column's old value is the
// parameter with the column's number, from 1.
struct TargetTable {
  std::string column_name(size_t column) const { return identifier(source.columns[column].name); }

  TableSchema source;
  // Both are ready for use in SQL. `rowid` is empty if the table has none.
  std::string name;
  std::string rowid;
  TableLayout layout;
  // Conditions that let SQLite use the key's index or, without a key, some unique index.
  std::vector<std::string> lookup;
  // One for each of layout.unique_keys, and one for each of layout.unchecked.
  std::vector<std::vector<std::string>> unique_lookups;
  std::vector<ForeignKey> foreign_keys;
};

// As TargetTables::open_table().
TargetTable bind_table(Database& database, const TableSchema& source, const TableName& destination, Use use);

}  // namespace tandem::sqlite
