// verify/ checks that a target's rows equal the source's. A HashDiff finds suspect rows, a SnapshotAligner
// opens comparable views of both sides, and the rechecker gives verdicts. Start with Comparer, which does
// that once; Validator does it continuously.
#pragma once

#include <stop_token>

#include "verify/hash_diff.h"
#include "verify/rechecker.h"

namespace tandem {

struct CompareSettings {
  // The user's range of keys.
  RowSelection rows;
  RecheckSettings settle;
  // A table with an integer key is compared in parts of this many rows, each in views of its own.
  uint64_t part_rows = 2'000'000;
};

// Compares whole tables. Only the hash diff's suspects are read again in aligned views.
class Comparer {
 public:
  // The references must outlive it.
  Comparer(HashDiff& hash_diff, SnapshotAligner& aligner, CompareSettings settings, Clock& clock,
           std::stop_token stop)
      : hash_diff_(hash_diff),
        aligner_(aligner),
        settings_(std::move(settings)),
        clock_(clock),
        stop_(std::move(stop)) {}

  // Continues from `report.next_key`. If it throws, `report` is unchanged.
  void compare_next_part(const TablePair& table, TableReport& report);

 private:
  HashDiff& hash_diff_;

  SnapshotAligner& aligner_;
  CompareSettings settings_;
  Clock& clock_;
  std::stop_token stop_;
};

// How many of a table's suspects are rechecked together. More without a key, since each recheck is a scan.
inline size_t most_suspects_of(const TablePair& table) { return table.has_key() ? 20'000 : 100'000; }

}  // namespace tandem
