#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "apply/batch/row_set.h"

namespace tandem {

// The keys and unique values that a batch writes, as hashes. A collision only makes a row wait.
class WriteSet {
 public:
  void add(uint64_t hash);
  bool contains(uint64_t hash) const;

 private:
  size_t slot_of(uint64_t hash) const;

  // Open addressing, with 0 for a free slot. The size is 0 or a power of two.
  std::vector<uint64_t> slots_;
  size_t used_ = 0;
};

// Nothing if `image` is null, `columns` are none, or one of the values is NULL or unknown.
std::optional<uint64_t> hash_of_values(const std::vector<size_t>& columns, const Value* image, uint64_t seed);

// A batch's sets, divided by when their rows can be written. Each half keeps the order of the whole.
struct Schedule {
  // At once, side by side with earlier batches.
  std::vector<RowSet> early;
  // After those have committed.
  std::vector<RowSet> late;
  WriteSet written;
};

// `earlier` are the write sets of the batches that have yet to commit.
Schedule schedule(std::vector<RowSet> sets, std::span<const WriteSet* const> earlier);

}  // namespace tandem
