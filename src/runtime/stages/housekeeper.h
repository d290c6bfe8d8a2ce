#pragma once

#include <vector>

#include "apply/row/conflict_log.h"
#include "config/config.h"

namespace tandem {

// Removes the conflict records and tombstones that an apply need no longer keep.
class Housekeeper {
 public:
  // The references must outlive it.
  Housekeeper(const ApplyConfig& apply, Target& target, std::vector<TableSchema> versioned, Clock& clock)
      : apply_(apply), target_(target), versioned_(std::move(versioned)), clock_(clock) {}

  // Call between transactions, as often as is convenient. Tombstones are pruned only when the apply is idle,
  // since a backlog may need them.
  void tend(ConflictLog& log, bool is_idle);

 private:
  const ApplyConfig& apply_;
  Target& target_;
  std::vector<TableSchema> versioned_;
  Clock& clock_;
  Duration trim_at_ = Duration::min();
  Duration prune_at_ = Duration::min();
};

}  // namespace tandem
