#pragma once

#include <functional>

#include "verify/hash_diff.h"
#include "verify/watchlist.h"

namespace tandem {

// Where a rolling pass over one table stands.
struct SweepCursor {
  // Both sides order integers alike, so one range serves. Other keys are paged through on each side in turn,
  // and looked up on both. The numbers are stored.
  enum class Leg : uint8_t { start, range, source_keys, target_keys, done };

  Leg leg = Leg::start;
  OwnedRow next;
};

struct SweptRows {
  // Of the source, for the first time in this pass.
  uint64_t checked = 0;
  uint64_t read = 0;
};

// Sieves about `rows` more rows of the table, or all of one that has no index to go by.
SweptRows sweep_on(const WatchedTable& table, SweepCursor& cursor, uint64_t rows, HashDiff& hash_diff,
                   const std::function<void(Suspect)>& take);

}  // namespace tandem
