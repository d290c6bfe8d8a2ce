#pragma once

#include <vector>

#include "runtime/preflight/apply_check.h"

namespace tandem {

// These report the cascades that cannot be followed, and what a target of another engine does not get.
// `tables` are as the source has them.
void check_cascades(const Setup& setup, const TrailUse& stage, const std::vector<SourceTable>& all,
                    const std::vector<SourceTable>& tables, Diagnostics& diagnostics);
void check_crossing(const ApplyEnds& ends, const std::vector<SourceTable>& tables, Diagnostics& diagnostics);

// Reads every row, for the values that the rules or the target could not take.
void check_data(const Setup& setup, const ApplyConfig& apply, Diagnostics& diagnostics);

}  // namespace tandem
