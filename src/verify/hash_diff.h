#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "base/throttle.h"
#include "connector/viewer.h"
#include "verify/row_hashes.h"
#include "verify/table_pair.h"

namespace tandem {

struct HashDiffSettings {
  bool hashes_in_servers = false;
  std::optional<uint64_t> bytes_per_second;
  std::string scratch_directory;
  // Called now and then, on any thread, with the source rows read since the last call.
  std::function<void(uint64_t rows)> on_rows;
};

// The first pass: hashes both sides in parallel, without aligning them, and keeps the rows that may differ.
class HashDiff {
 public:
  // The viewers and the clock must outlive it.
  HashDiff(BySide<Viewer*> viewers, HashDiffSettings settings, Clock& clock, std::stop_token stop)
      : viewers_(viewers), settings_(std::move(settings)), clock_(clock), stop_(std::move(stop)) {}

  BySide<Viewer*> viewers() const { return viewers_; }
  // Compares the rows in `part` that meet the table's condition. No view is open when `take` is called.
  // Returns how many such rows the source has.
  uint64_t find_suspects(const TablePair& table, RowSelection part, const std::function<void(Suspect)>& take);
  uint64_t count_rows(Side side, const TableSchema& table);

 private:
  std::optional<uint64_t> narrow_by_fingerprints(const TablePair& table, RowSelection& part);
  void hash_rows(const TablePair& table, const RowSelection& part, BySide<RowHashes>& hashes);
  void on_both_sides(const std::function<void(Side, Viewer&, const std::stop_token&)>& work);

  BySide<Viewer*> viewers_;
  HashDiffSettings settings_;
  Clock& clock_;
  std::stop_token stop_;
  BySide<Throttle> throttles_{{clock_, settings_.bytes_per_second}, {clock_, settings_.bytes_per_second}};
};

}  // namespace tandem
