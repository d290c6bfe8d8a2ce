// apply/batch/ folds one table's changes into a net change for each row, and makes sets of those. Start with
// TableBatch; KeyIndex is its hash table.
#pragma once

#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "apply/batch/key_index.h"
#include "apply/batch/row_set.h"
#include "base/arena.h"

namespace tandem {

// Gathers one table's changes, until seal() turns them into sets. It also seals by itself where folding could
// hide a conflict or break a needed order.
class TableBatch {
 public:
  // `arena` holds the values, and must not be cleared while the batch lives. Sets are appended to `sealed`.
  TableBatch(const OpenTable& table, Arena& arena, std::vector<RowSet>& sealed);

  // Not for a truncate. An update or delete has a before-image that holds the key; an update's after-image
  // holds it too. For a table with no key, that means every value.
  void add(Operation operation, Row before, Row after);
  void seal();
  const OpenTable& table() const { return table_; }
  bool has_inserts() const { return has(Net::inserted); }
  bool has_updates() const { return has(Net::updated); }

 private:
  enum class Net : uint8_t { inserted, updated, erased, came_and_went };

  struct Entry {
    Value* before = nullptr;
    Value* after = nullptr;
    Net net = Net::inserted;
    // An update that changes the key. Nothing may be folded into this entry.
    bool moves = false;
  };

  using KeylessIndex = std::pmr::unordered_multimap<const Value*, size_t, SameRow, SameRow>;

  bool has(Net net) const;
  bool index_inserts();
  void add_keyed(Operation operation, Row before, Row after);
  void add_keyless(Operation operation, Row before, Row after);
  void append(Operation operation, Row before, Row after);
  bool can_fold(const Entry& entry, Row before, Row after) const;
  void fold(Entry& entry, Row before, Row after);
  void seal(Net net, SetOperation operation);
  Value keep(const Value& value) { return {value.form(), arena_.copy(value.content())}; }
  Value* keep(Row row);

  const OpenTable& table_;
  const TableLayout& layout_;
  size_t width_;
  Arena& arena_;
  std::vector<RowSet>& sealed_;
  // The key's columns, or all of them if there is no key.
  std::vector<size_t> identifying_;
  SameRow same_row_{&identifying_};
  std::pmr::vector<Entry> entries_;
  KeyIndex keys_;
  KeylessIndex keyless_;
  // Inserts are indexed only when something looks for a row: many tables only grow.
  size_t entries_indexed_ = 0;
  bool has_moves_ = false;
};

}  // namespace tandem
