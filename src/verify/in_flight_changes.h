#pragma once

#include <map>
#include <string>
#include <vector>

#include "verify/snapshot_aligner.h"

namespace tandem {

// Sorts changes that only one of two views has into the tables that are being settled.
class InFlightChanges {
 public:
  // The tables must outlive it.
  explicit InFlightChanges(const std::vector<const TablePair*>& tables);

  // Each returns false once there are too many to tell apart, which goes for all rows.
  // A change has the columns that are compared, and its table's name on that side.
  bool add_moving(const Change& change, Side side) { return add(change, side, &Unsettled::moving); }
  bool add_parked(const Change& change, Side side) { return add(change, side, &Unsettled::parked); }
  // Other views would be no better.
  void set_lasting();
  void give_up(const std::string& why);
  void give_up(const TablePair& table, const std::string& why);

  const std::vector<const TablePair*>& tables() const { return tables_; }
  std::vector<Unsettled> take() { return std::move(unsettled_); }

 private:
  bool add(const Change& change, Side side, std::unordered_set<uint64_t> Unsettled::*kind);

  std::vector<const TablePair*> tables_;
  BySide<std::multimap<TableName, size_t>> numbers_;
  std::vector<Unsettled> unsettled_;
  uint64_t changes_ = 0;
  uint64_t ids_ = 0;
};

}  // namespace tandem
