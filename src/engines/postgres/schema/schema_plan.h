#pragma once

#include <vector>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// As SchemaSource::describe_schema().
std::vector<SchemaStep> plan_schema(const DatabaseUrl& url, Connection& connection,
                                    const std::vector<TableName>& tables, SchemaScope scope,
                                    const std::set<TableName>& apart, const std::stop_token& stop);

}  // namespace tandem::postgres
