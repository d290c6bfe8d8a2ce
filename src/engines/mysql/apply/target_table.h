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
  // Text that travels as bytes means the same only in the same character set.
  std::vector<char> has_other_charset;
  TableLayout layout;
  // Without a key: the columns by which an index can narrow a search.
  std::vector<size_t> indexed;
  std::vector<ForeignKey> foreign_keys;
};

// As Target::open_table().
TargetTable bind_table(Connection& connection, const TableSchema& source, const TableName& destination,
                       Use use);

}  // namespace tandem::mysql
