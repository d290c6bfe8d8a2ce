#pragma once

#include <functional>

#include "verify/hash_diff.h"
#include "verify/watchlist.h"

namespace tandem {

// Where a rolling pass over one table stands.
struct SweepCursor {
  // Both sides sort integers alike, so one range serves both. Other keys may sort differently, so they are
  // paged through on each side in turn, and looked up on both. The numbers are stored.
  enum class Leg : uint8_t { start, range, source_keys, target_keys, done };

  Leg leg = Leg::start;
  OwnedRow next;
};

struct SweptRows {
  // Source rows that this pass checked for the first time.
  uint64_t checked = 0;
  uint64_t read = 0;
};

// Runs the hash diff on about `rows` more rows, or on the whole table if it has no usable index.
SweptRows sweep_on(const WatchedTable& table, SweepCursor& cursor, uint64_t rows, HashDiff& hash_diff,
                   const std::function<void(Suspect)>& take);

}  // namespace tandem
