#pragma once

#include <string>
#include <vector>

#include "connector/table_writer.h"
#include "engines/mysql/catalog/values.h"

namespace tandem::mysql {

// A table on the target, matched up with one source schema.
struct TargetTable {
  // For one of the layout's unchecked constraints. Names are quoted.
  struct ForeignKey {
    std::string child;
    std::vector<std::string> child_columns;
    std::string parent;
    std::vector<std::string> parent_columns;
  };

  TableSchema source;
  Table table;
  // One for each column of the source.
  std::vector<Codec> codecs;
  // By column. Text that travels as bytes is refused where this is set, since it would mean other characters.
  std::vector<char> has_other_charset;
  TableLayout layout;
  // Without a key: the columns by which an index can narrow a search.
  std::vector<size_t> indexed;
  std::vector<ForeignKey> foreign_keys;
};

// As TargetTables::open_table().
TargetTable bind_table(Connection& connection, const TableSchema& source, const TableName& destination,
                       Use use);

}  // namespace tandem::mysql
