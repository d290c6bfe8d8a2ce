#pragma once

#include <set>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/mysql/catalog/table.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// As SchemaSource::describe_schema().
std::vector<SchemaStep> describe_schema(Connection& connection, const std::set<std::string>& tables,
                                        SchemaScope scope, const std::set<TableName>& apart);

// Routines, views and triggers, in an order in which they can be created.
std::vector<Definition> read_programs(Connection& connection, const Tables& tables);

// Sets the program's SQL mode, and then creates it.
std::string statements_to_create(const Definition& program);

}  // namespace tandem::mysql
