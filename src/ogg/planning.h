#pragma once

#include "ogg/import.h"
#include "ogg/plan.h"
#include "ogg/routes.h"

namespace tandem::ogg {

// Makes stages of the hops, all for one host.
Plan plan_stages(const std::deque<Hop>& hops, const ImportOptions& options, const Spelling& spelling,
                 Findings& findings);

}  // namespace tandem::ogg
