#pragma once

#include <vector>

#include "connector/source.h"
#include "engines/postgres/client/pipeline.h"

namespace tandem::postgres {

// As TargetTables::check(). `is_replica` says whether the session could switch triggers off.
void check_target(Pipeline& pipeline, const std::vector<SourceTable>& tables, bool is_replica,
                  Diagnostics& diagnostics);

// As SameEngineSource::check_needs().
void check_needs(Connection& connection, const SchemaNeeds& needs, Diagnostics& diagnostics);

}  // namespace tandem::postgres
