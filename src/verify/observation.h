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
  using Take = std::function<void(uint64_t id, Row)>;
  // A row with a key is found whether or not it meets the user's condition, so one that fails it on one side
  // only is different, not missing.
  void read(Side side, const std::vector<Suspect>& suspects, const Take& take) const {
    read_where(side, suspects, table_.has_key() ? "" : scope_.where, take);
  }
  // Those whose rows on the target meet the condition.
  std::vector<Suspect> within_condition(std::vector<Suspect> suspects) const;
  Observations observe(const std::vector<Suspect>& suspects) const;

 private:
  void read_where(Side side, const std::vector<Suspect>& suspects, const std::string& where,
                  const Take& take) const;
  void add_rows(const std::vector<Suspect>& suspects, Observations& observations) const;

  BySide<Viewer*> viewers_;
  const TablePair& table_;
  RowSelection scope_;
};

}  // namespace tandem
