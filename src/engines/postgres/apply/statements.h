#pragma once

#include <span>

#include "engines/postgres/apply/target_table.h"
#include "engines/postgres/client/pipeline.h"

// The SQL that writes changes. Values travel as parameters only.
namespace tandem::postgres {

// Each statement touches one row for each change whose row is as expected. An update that would change a
// GENERATED ALWAYS identity touches none; use statement_to_rewrite() then.
Statement statement_for_row(const TargetTable& table, SetOperation operation, const RowChange& row);
// Not for inserts. All before-images must have sent the same columns.
Statement statement_for_set(const TargetTable& table, SetOperation operation,
                            std::span<const RowChange> rows);

// An update by way of a delete and an insert, which can set identity columns.
Statement statement_to_rewrite(const TargetTable& table, const RowChange& row);
inline bool can_be_large(LogicalType type) {
  return type == LogicalType::text || type == LogicalType::bytes || type == LogicalType::json ||
         type == LogicalType::other;
}

// Locks the rows that `lookup` finds, and selects the source's columns. A column that can be large comes as
// bytea: 'v' and the value's content, or 'd' and its digest without the leading form byte.
Statement statement_to_find(const TargetTable& table, const std::vector<TargetTable::IndexColumn>& lookup,
                            const Value* image);

// Selects the indexes of those of `rows` whose before-image the table has. They must all send the same
// columns.
Statement statement_to_match(const TargetTable& table, std::span<const RowChange> rows);

}  // namespace tandem::postgres
