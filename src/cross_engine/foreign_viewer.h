#pragma once

#include <memory>

#include "connector/viewer.h"
#include "cross_engine/crossing.h"

namespace tandem {

// For a comparison between engines: makes `inner`, which is of the engine `to`, take the other's names of
// tables, and its forms of keys. Rows come in the viewer's own forms.
std::unique_ptr<Viewer> make_foreign_viewer(std::unique_ptr<Viewer> inner, const Crossing& crossing);

}  // namespace tandem
