#pragma once

#include <span>
#include <string>
#include <vector>

#include "connector/constraint.h"
#include "engines/sqlite/client/database.h"
#include "model/owned_row.h"
#include "model/table_schema.h"

namespace tandem::sqlite {

// One table's end of a foreign key. Tandem writes with foreign keys off, so that no cascade runs twice.
struct ForeignKey {
  Constraint constraint;
  // Returns a row if the key values in its parameters have children and no parent.
  std::string violation_query;
  std::string orphan_query;
};

// The foreign keys from and to `table`, except those with a column that `source` lacks.
std::vector<ForeignKey> read_foreign_keys(Database& database, const std::string& table,
                                          const TableSchema& source);

// As TableWriter::find_violations().
std::vector<size_t> find_violations(Database& database, const ForeignKey& key,
                                    std::span<const OwnedRow> values);

}  // namespace tandem::sqlite
