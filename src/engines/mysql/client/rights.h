#pragma once

#include <string>
#include <string_view>

#include "connector/diagnostics.h"
#include "connector/schema_need.h"
#include "engines/mysql/client/connection.h"

// What a user needs, beyond the rows, to read a schema and to create it.
namespace tandem::mysql {

// The statement that gives it to the connection's own user.
std::string grant_statement(Connection& connection, std::string_view what);

// As Source::check_schema() and Target::check_needs().
SchemaNeeds list_needs(Connection& connection);
void check_needs(Connection& connection, const SchemaNeeds& needs, Diagnostics& diagnostics);

// Names the routines and the XA transactions that would be hidden.
void check_visibility(Connection& connection, Diagnostics& diagnostics);

}  // namespace tandem::mysql
