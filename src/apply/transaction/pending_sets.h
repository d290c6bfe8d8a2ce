#pragma once

#include <vector>

#include "apply/transaction/router.h"
#include "base/arena.h"
#include "base/units.h"

namespace tandem {

// The changes that have been folded, table by table, and not yet sent to the target.
class PendingSets {
 public:
  explicit PendingSets(uint64_t part_bytes) : arena_(part_bytes + mebibyte) {}

  // `change` is from Router::complete(). The binding must stay open until the next flush() or clear().
  void add(TableBinding& binding, const Change& change) {
    if (!binding.batch) {
      binding.batch.emplace(*binding.writer, change.table().columns.size(), arena_);
      tables_.push_back(&binding);
    }
    binding.batch->add(change.operation, change.before, change.after);
  }

  // The table that was added last. Null if there is none.
  const TableBinding* newest() const { return tables_.empty() ? nullptr : tables_.back(); }
  uint64_t bytes() const { return arena_.used_bytes(); }
  bool has_updates() const;

  void flush();
  void clear();

 private:
  Arena arena_;
  std::vector<TableBinding*> tables_;
};

}  // namespace tandem
