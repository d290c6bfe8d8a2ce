#pragma once

#include <functional>

#include "model/schema_change.h"
#include "runtime/setup/setup.h"

namespace tandem {

// Patterns select tables by name, so a rename could leak a table that the capture or a reader of its trail
// excludes. Call the result before each schema change enters the trail: it throws on such a rename. The
// references must outlive it.
std::function<void(const SchemaChange&, Position)> exclusion_guard(const Setup& setup,
                                                                   const CaptureConfig& capture);

}  // namespace tandem
