#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "verify/row_hashes.h"
#include "verify/table_pair.h"

namespace tandem {

// What one side holds under a suspect's id.
struct SideRows {
  uint64_t rows = 0;
  // Of the rows' hashes.
  uint64_t sum = 0;

  friend bool operator==(const SideRows&, const SideRows&) = default;
};

// A suspect as two views show it.
struct Observation {
  // A row that meets the table's condition on neither side is of no concern.
  bool is_equal() const {
    return holdings.source == holdings.target || (!is_within.source && !is_within.target);
  }
  // Differs if either side's rows do, or have been written again.
  uint64_t state() const;
  // For a row that each side has once.
  std::vector<size_t> differing_columns(const TablePair& table) const;

  BySide<SideRows> holdings;
  BySide<bool> is_within{};
  // A sum of hashes, if they were asked for.
  uint64_t versions = 0;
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
  // `table` must outlive it. The suspects were found in that range of keys.
  SuspectReader(BySide<Viewer*> viewers, const TablePair& table, RowSelection range)
      : viewers_(viewers), table_(&table), range_(std::move(range)) {}

  const TablePair& table() const { return *table_; }

  using Take = std::function<void(uint64_t id, Row)>;
  // A row with a key is found whether or not it meets the table's condition, so one that fails it on one side
  // only is different, not missing.
  void read(Side side, const std::vector<Suspect>& suspects, const Take& take) const {
    read_as(side, table_->schema(side), suspects, !table_->has_key(), take);
  }
  // Adds what one side's view shows. `with_versions` lets state() tell a row that was written again.
  void observe(Side side, const std::vector<Suspect>& suspects, bool with_versions,
               Observations& observations) const;

 private:
  void read_as(Side side, const TableSchema& schema, const std::vector<Suspect>& suspects,
               bool is_conditional, const Take& take) const;
  void add_rows(Side side, const std::vector<Suspect>& suspects, bool with_versions,
                Observations& observations) const;

  BySide<Viewer*> viewers_;
  const TablePair* table_;
  RowSelection range_;
};

}  // namespace tandem
