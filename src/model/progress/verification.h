#pragma once

#include <optional>

#include "model/position.h"

namespace tandem {

struct Moment {
  // In the source's log, if it has one.
  std::optional<Position> position;
  int64_t time_us = 0;
};

// Every row was found equal at some time after `as_of`.
struct Verification {
  Moment as_of;
  // Rows that changed too often to be decided.
  uint64_t undecided = 0;
};

}  // namespace tandem
