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

// Compares whole tables. Only the sieve's suspects are read again in aligned views.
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

  // Goes on from where `report` stands. If it throws, the report is as it was.
  void compare_next_part(const TablePair& table, TableReport& report);

 private:
  HashDiff& hash_diff_;

  SnapshotAligner& aligner_;
  CompareSettings settings_;
  Clock& clock_;
  std::stop_token stop_;
};

// How many of a table's suspects are settled together. Without a key, each look is a pass over the table.
inline size_t most_suspects_of(const TablePair& table) { return table.has_key() ? 20'000 : 100'000; }

}  // namespace tandem
