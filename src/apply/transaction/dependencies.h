#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "connector/table_writer.h"
#include "model/change.h"

namespace tandem {

// What the parked transactions touch, to tell which later ones must wait for them. It holds a hash for each
// key and value, so a collision can only make a transaction wait in vain.
class Dependencies {
 public:
  // Each change is complete, and `layout` is that of its table on the target.
  void add(uint64_t parked_id, const Change& change, const TableLayout& layout);
  // The newest parked transaction that `change` must come after.
  std::optional<uint64_t> blocker_of(const Change& change, const TableLayout& layout) const;
  // Whether a parked transaction changes the table, or one that a foreign key joins it to. It may then be
  // what frees a unique value or brings a parent, even if its old values or an index's expression are
  // unknown.
  bool may_fix_constraints_of(const TableSchema& table, const TableLayout& layout) const;
  bool empty() const { return holders_.empty(); }

 private:
  // The ids of the newest holders, or 0. Those who only rely on a thing do not wait for each other.
  struct Holders {
    uint64_t changing = 0;
    uint64_t relying = 0;
  };

  std::unordered_map<uint64_t, Holders> holders_;
};

}  // namespace tandem
