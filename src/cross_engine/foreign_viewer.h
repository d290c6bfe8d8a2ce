#pragma once

#include <memory>

#include "connector/viewer.h"
#include "cross_engine/crossing.h"

namespace tandem {

// For a comparison between engines: wraps `inner`, a viewer of the engine `to`, so that it takes the other
// engine's table names and key values. Rows are returned unconverted.
std::unique_ptr<Viewer> make_foreign_viewer(std::unique_ptr<Viewer> inner, const Crossing& crossing);

}  // namespace tandem
