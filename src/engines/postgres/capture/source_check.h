#pragma once

#include <vector>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// As SourceCatalog::unlogged_data().
std::vector<std::string> list_unlogged_data(Connection& connection, const std::vector<SourceTable>& left_out);

// As LogSource::check().
void check_source(Connection& connection, const CaptureSetup& setup, const std::vector<SourceTable>& tables,
                  bool installed, Diagnostics& diagnostics);

void check_standby(Connection& primary, Connection& standby, Diagnostics& diagnostics);

}  // namespace tandem::postgres
