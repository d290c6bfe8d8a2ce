#pragma once

#include <array>
#include <optional>
#include <vector>

#include "connector/viewer.h"

namespace tandem {

enum class Side : uint8_t { source, target };
constexpr std::array<Side, 2> both_sides = {Side::source, Side::target};

// One of something for each side.
template <typename Item>
struct BySide {
  Item& operator[](Side side) { return side == Side::source ? source : target; }
  const Item& operator[](Side side) const { return side == Side::source ? source : target; }

  Item source;
  Item target;
};

// A table on two databases, and what makes its rows the same. Both schemas have the same columns and key,
// each with its own side's types.
class TablePair {
 public:
  TablePair(BySide<TableSchema> schemas, const std::vector<size_t>& ignored);

  const TableSchema& schema(Side side = Side::source) const { return schemas_[side]; }
  const std::vector<size_t>& compared() const { return compared_; }
  bool has_key() const { return !schema().key.empty(); }
  // The key or, without one, all that is compared.
  const std::vector<size_t>& identifying() const { return has_key() ? schema().key : compared_; }
  // Whether the servers' own hashes of equal rows are equal.
  bool can_hash_in_servers() const;

  // Each covers the forms, lengths and bytes of its values.
  uint64_t id_of(Row row) const { return hash_of(row, identifying()); }
  uint64_t hash_of(Row row) const { return hash_of(row, compared_); }
  uint64_t hash_of_value(size_t column, const Value& value, uint64_t seed = 0) const;

  // Of the rows that a change touches. Nothing if that cannot be told, as for a truncate.
  std::optional<std::vector<uint64_t>> ids_in(const Change& change) const;

 private:
  uint64_t hash_of(Row row, const std::vector<size_t>& columns) const;

  BySide<TableSchema> schemas_;
  std::vector<size_t> compared_;
  // Numbers whose types differ, so that one side may write more zeros.
  std::vector<char> is_widened_;
};

}  // namespace tandem
