#pragma once

#include <string>
#include <string_view>

#include "connector/diagnostics.h"
#include "connector/schema_need.h"
#include "engines/mysql/client/connection.h"

// The privileges that a user needs to read a schema and to create it, beyond those on rows.
namespace tandem::mysql {

// The GRANT statement that gives `what` to the connection's own user.
std::string grant_statement(Connection& connection, std::string_view what);

// As SchemaSource::check_schema() and SameEngineSource::check_needs().
SchemaNeeds list_needs(Connection& connection);
void check_needs(Connection& connection, const SchemaNeeds& needs, Diagnostics& diagnostics);

// Reports routines and prepared XA transactions that the user may not see.
void check_visibility(Connection& connection, Diagnostics& diagnostics);

}  // namespace tandem::mysql
