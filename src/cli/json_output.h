#pragma once

#include <fmt/core.h>

#include "views/json_values.h"

namespace tandem::cli {

// On one line if `indent` is -1.
inline void print(const Json& json, int indent = 2) { fmt::print("{}\n", dump(json, indent)); }

}  // namespace tandem::cli
