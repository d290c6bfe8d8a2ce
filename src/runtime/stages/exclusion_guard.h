#pragma once

#include <functional>

#include "model/schema_change.h"
#include "runtime/setup/setup.h"

namespace tandem {

// Patterns choose tables by name, so a renaming could let out a table that the capture, or a reader of its
// trail, excludes. The result takes each schema change before the trail does, and throws at such a one. The
// references must outlive it.
std::function<void(const SchemaChange&, Position)> exclusion_guard(const Setup& setup,
                                                                   const CaptureConfig& capture);

}  // namespace tandem
