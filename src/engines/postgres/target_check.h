#pragma once

#include <vector>

#include "connector/source.h"
#include "engines/postgres/connection.h"

namespace tandem::postgres {

// As Target::check(). `is_replica` says whether the session could switch triggers off.
void check_target(Connection& connection, const std::vector<SourceTable>& tables, bool is_replica, Findings& findings);

}  // namespace tandem::postgres
