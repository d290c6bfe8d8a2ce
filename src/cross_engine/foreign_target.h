#pragma once

#include <memory>

#include "connector/target.h"
#include "cross_engine/crossing.h"

namespace tandem {

// Wraps `inner` so that it takes another engine's names, types, values and definitions.
std::unique_ptr<Target> make_foreign_target(std::unique_ptr<Target> inner, const Crossing& crossing);

}  // namespace tandem
