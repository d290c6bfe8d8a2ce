// cross_engine/ replicates between different engines. It wraps a target or a viewer, and translates names,
// types, values and DDL through each engine's Portability, so no stage needs to know. Start with Crossing,
// then foreign_target.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/arena.h"
#include "base/error.h"
#include "connector/portability.h"
#include "model/placement.h"

namespace tandem {

// A pair of engines, and how a table of `from` appears in `to`. That counterpart is called its twin.
struct Crossing {
  // The table's name on the target. An engine without schemas has `sales.orders` as `sales_orders`. A name in
  // the target's default schema, or in `tandem`, is unchanged.
  TableName name_of(const TableName& table) const;
  // The same, quoted for the target's SQL.
  std::string sql_name_of(const TableName& table) const;
  // The twin of `table`. A column that the target's `existing` table has keeps its type from there.
  TableSchema schema_for(const TableSchema& table, const std::optional<TableSchema>& existing) const;

  // The values as the rows of the target's `table` hold them. Throws if that cannot be told.
  ShardKey shard_key_for(ShardKey shard_key, const TableSchema& table) const;

  const Portability& from;
  const Portability& to;
};

// Prefers an exact match, but then ignores letter case, as some engines do.
std::optional<size_t> find_like_column(const TableSchema& table, const std::string& name);
// Whether the text columns, if declared with their lengths, could exceed an engine's limit on row size.
bool may_exceed_row_size(const std::vector<PortableType>& types);

// Converts a table's rows for its twin, which has the same columns in the same order. Results are valid until
// clear().
class RowFitter {
 public:
  RowFitter(const Crossing& crossing, TableSchema source, const TableSchema& target);

  std::optional<Value> try_to_fit(size_t column, const Value& value);
  // If a value does not fit, throws a `rejected` error that names the row, the column and the fix. With
  // `needed`, such a value in a column that is not needed becomes "not sent" instead.
  const Value* fit_row(const Value* row, const std::vector<char>* needed = nullptr);
  // Converts a target's value to the source's form. Returns it unchanged if it has no such form.
  Value fit_back(size_t column, const Value& value);
  bool are_equal(size_t column, const Value& a, const Value& b) const;
  Error misfit(size_t column, const Value* row) const;
  void clear() { arena_.clear_if_large(); }

 private:
  TableSchema source_;
  std::vector<std::string> target_types_;
  std::vector<PortableType> from_;
  std::vector<PortableType> to_;
  Arena arena_;
};

}  // namespace tandem
