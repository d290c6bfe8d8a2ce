#pragma once

#include <cstdint>
#include <memory_resource>
#include <vector>

#include "model/value.h"

namespace tandem {

// Hashes and compares rows by some of their columns.
struct SameRow {
  size_t operator()(const Value* row) const;
  bool operator()(const Value* a, const Value* b) const;
  const std::vector<size_t>* columns;
};

// Maps each key to a number. Open addressing in one flat array, since allocating a node for each row would
// cost more than the rest of folding together.
class KeyIndex {
 public:
  KeyIndex(SameRow same_key, std::pmr::memory_resource& memory) : same_key_(same_key), slots_(&memory) {}

  // Null if the key is absent. Valid until the next add().
  uint32_t* find(const Value* row);
  // The key must be new. `row` is not copied, so its key must stay valid and unchanged until clear().
  void add(const Value* row, size_t number);
  void clear();

 private:
  struct Slot {
    const Value* row = nullptr;
    uint32_t hash = 0;
    uint32_t number = 0;
  };

  void place(const Slot& slot);

  SameRow same_key_;
  // The size is 0 or a power of two.
  std::pmr::vector<Slot> slots_;
  size_t used_ = 0;
};

}  // namespace tandem
