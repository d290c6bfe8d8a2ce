#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/arena.h"
#include "base/error.h"
#include "connector/portability.h"

namespace tandem {

// The way from one engine to another.
struct Crossing {
  // An engine without schemas has `sales.orders` as `sales_orders`. A name that is the target's already
  // stays.
  TableName name_of(const TableName& table) const;
  // As the target's SQL has it.
  std::string sql_name_of(const TableName& table) const;
  // What the target's table for it would be like. Columns that `existing` has stay as they are there.
  TableSchema schema_for(const TableSchema& table, const std::optional<TableSchema>& existing) const;

  const Portability& from;
  const Portability& to;
};

// An engine may not tell letter case in names.
std::optional<size_t> find_like_column(const TableSchema& table, const std::string& name);
// Strings that are declared by their lengths share the room of a row.
bool is_crowded(const std::vector<PortableType>& types);

// Turns the rows of a table into those of its twin on the target, which has the same columns in the same
// order. What it returns is valid until clear().
class RowFitter {
 public:
  RowFitter(const Crossing& crossing, TableSchema source, const TableSchema& target);

  std::optional<Value> try_to_fit(size_t column, const Value& value);
  // Throws a `rejected` error that names the row, the column and the way out. An old value that is not
  // `needed` is left out instead.
  const Value* fit_row(const Value* row, const std::vector<char>* needed = nullptr);
  // The source's form of a value of the target's or, if it has none, that value.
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
