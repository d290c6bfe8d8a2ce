#pragma once

#include <vector>

#include "connector/source.h"
#include "engines/postgres/connection.h"

namespace tandem::postgres {

// As Source::check().
void check_source(Connection& connection, const CaptureSetup& setup, const std::vector<SourceTable>& tables,
                  bool installed, Findings& findings);

}  // namespace tandem::postgres
