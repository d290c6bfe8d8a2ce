#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "base/throttle.h"
#include "verify/settler.h"

namespace tandem {

struct CompareSettings {
  // The user's range and condition.
  RowSelection rows;
  bool hashes_in_servers = false;
  std::optional<uint64_t> bytes_per_second;
  std::string scratch_directory;
  SettleSettings settle;
  // A table with an integer key is compared in parts of this many rows, each in views of its own.
  uint64_t part_rows = 2'000'000;
  // Called now and then, on any thread, with the source rows read since the last call.
  std::function<void(uint64_t rows)> on_rows;
};

// Compares tables on two databases. A first pass reads both sides as they are, side by side, and yields
// suspects; only those are read again in aligned views.
class Comparer {
 public:
  // The references must outlive it.
  Comparer(BySide<Viewer*> viewers, Aligner& aligner, CompareSettings settings, Clock& clock,
           std::stop_token stop)
      : viewers_(viewers),
        aligner_(aligner),
        settings_(std::move(settings)),
        clock_(clock),
        stop_(std::move(stop)) {}

  // Goes on from where `report` stands. If it throws, the report is as it was.
  void compare_next_part(const TablePair& table, TableReport& report);
  uint64_t count_rows(Side side, const TableSchema& table);

 private:
  std::optional<uint64_t> narrow_by_fingerprints(const TablePair& table, RowSelection& part);
  void hash_rows(const TablePair& table, const RowSelection& part, BySide<RowHashes>& hashes);
  void on_both_sides(const std::function<void(Side, Viewer&, const std::stop_token&)>& work);

  BySide<Viewer*> viewers_;
  Aligner& aligner_;
  CompareSettings settings_;
  Clock& clock_;
  std::stop_token stop_;
  BySide<Throttle> throttles_{{clock_, settings_.bytes_per_second}, {clock_, settings_.bytes_per_second}};
};

}  // namespace tandem
