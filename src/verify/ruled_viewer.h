#pragma once

#include "connector/viewer.h"
#include "verify/ruled_tables.h"

namespace tandem {

// Shows a source as an apply's rules make it. A user's SQL still goes by the source's own names. `tables`
// must outlive it.
std::unique_ptr<Viewer> view_through_rules(std::unique_ptr<Viewer> source, RuledTables& tables);

}  // namespace tandem
