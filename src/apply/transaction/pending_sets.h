#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "apply/batch/table_batch.h"
#include "base/units.h"

namespace tandem {

// The changes that have been folded, table by table, and not yet sent to the target.
class PendingSets {
 public:
  // Sets in the order in which to write them, and the memory of their rows.
  struct Sealed {
    std::unique_ptr<Arena> arena;
    std::vector<RowSet> sets;
    // Also those whose changes have folded away.
    std::vector<const OpenTable*> tables;
  };

  explicit PendingSets(uint64_t usual_bytes) : arena_bytes_(usual_bytes + mebibyte) {}

  // `change` is from Router::complete(), and no truncate. `table` must stay open until its sets are written.
  void add(const OpenTable& table, const Change& change) {
    TableBatch*& batch = by_table_[&table];
    if (batch == nullptr) batch = &tables_.emplace_back(table, *sealed_.arena, sealed_.sets);
    batch->add(change.operation, change.before, change.after);
  }

  bool empty() const { return tables_.empty(); }
  // The table that was added last. Null if there is none.
  const OpenTable* newest() const { return empty() ? nullptr : &tables_.back().table(); }
  uint64_t bytes() const { return sealed_.arena->used_bytes(); }
  bool has_updates() const;

  // These two write on the apply's own connection. The second leaves other tables' changes open to folding.
  void flush();
  void flush(const OpenTable& table);
  Sealed take();
  void clear();

 private:
  void seal();
  void write_sealed();

  uint64_t arena_bytes_;
  Sealed sealed_{std::make_unique<Arena>(arena_bytes_)};
  std::deque<TableBatch> tables_;
  std::unordered_map<const OpenTable*, TableBatch*> by_table_;
};

}  // namespace tandem
