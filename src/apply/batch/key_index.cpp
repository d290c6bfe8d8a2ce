#include "apply/batch/key_index.h"

#include <algorithm>

#include "base/bytes.h"

namespace tandem {

size_t SameRow::operator()(const Value* row) const {
  uint64_t hash = 0;
  for (const size_t column : *columns) hash = checksum(row[column].content(), hash);
  return hash;
}

bool SameRow::operator()(const Value* a, const Value* b) const {
  return std::ranges::all_of(*columns, [&](size_t column) { return a[column] == b[column]; });
}

uint32_t* KeyIndex::find(const Value* row) {
  if (used_ == 0) return nullptr;
  const auto hash = static_cast<uint32_t>(same_key_(row));
  for (size_t at = hash;; ++at) {
    Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.row == nullptr) return nullptr;
    if (slot.hash == hash && same_key_(slot.row, row)) return &slot.number;
  }
}

void KeyIndex::add(const Value* row, size_t number) {
  if (4 * ++used_ > 3 * slots_.size()) {
    std::pmr::vector<Slot> others(std::max<size_t>(4 * slots_.size(), 8), slots_.get_allocator());
    slots_.swap(others);
    for (const Slot& slot : others) {
      if (slot.row != nullptr) place(slot);
    }
  }
  place({row, static_cast<uint32_t>(same_key_(row)), static_cast<uint32_t>(number)});
}

void KeyIndex::place(const Slot& slot) {
  size_t at = slot.hash;
  while (slots_[at & (slots_.size() - 1)].row != nullptr) ++at;
  slots_[at & (slots_.size() - 1)] = slot;
}

// Shrinks to no slots. Zeroing them instead would make every later small batch pay for one large batch.
void KeyIndex::clear() {
  slots_.clear();
  used_ = 0;
}

}  // namespace tandem
