#pragma once

#include <vector>

#include "connector/target.h"
#include "cross_engine/crossing.h"

namespace tandem {

// As SchemaEditor::plan(), for another engine's alterations. `target` is the unwrapped one.
std::vector<DdlStep> plan_portably(const Crossing& crossing, Target& target,
                                   const std::vector<Alteration>& alterations, const DdlOptions& options);

}  // namespace tandem
