#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "verify/row_hashes.h"
#include "verify/table_pair.h"

namespace tandem {

// What one side holds under a suspect's id.
struct Holding {
  uint64_t rows = 0;
  // Of the rows' hashes.
  uint64_t sum = 0;

  friend bool operator==(const Holding&, const Holding&) = default;
};

// A suspect as two views show it.
struct Observation {
  bool is_equal() const { return holdings.source == holdings.target; }
  // For a row that each side has once.
  std::vector<size_t> differing_columns(const TablePair& table) const;

  BySide<Holding> holdings;
  // Of the last row read, with a large value counting as its digest.
  BySide<std::vector<uint64_t>> value_hashes;
  // The identifying values, cut short if they are long.
  OwnedRow identity;
};
using Observations = std::unordered_map<uint64_t, Observation>;

std::vector<uint64_t> hash_values(const TablePair& table, Row row);

// Reads suspects again, inside open views.
class SuspectReader {
 public:
  // `table` must outlive it. The suspects were found among `scope`.
  SuspectReader(BySide<Viewer*> viewers, const TablePair& table, RowSelection scope)
      : viewers_(viewers), table_(table), scope_(std::move(scope)) {}

  const TablePair& table() const { return table_; }
  void read(Side side, const std::vector<Suspect>& suspects,
            const std::function<void(uint64_t id, Row)>& take) const;
  Observations observe(const std::vector<Suspect>& suspects) const;

 private:
  BySide<Viewer*> viewers_;
  const TablePair& table_;
  RowSelection scope_;
};

}  // namespace tandem
