#pragma once

#include <map>
#include <vector>

#include "engines/postgres/client/connection.h"
#include "model/definition.h"

// What two databases' schemas can differ in, but the schema log does not carry.
namespace tandem::postgres {

// The classes of the definitions for a database's locale and access, and for one of its settings.
constexpr const char* database_class = "DATABASE";
constexpr const char* setting_class = "SETTING";

// Adds the locale, the access, the settings and invalid indexes, and marks the constraints whose triggers are
// disabled.
void add_unlogged_facts(Connection& connection, std::vector<Definition>& objects);
// By id, the sequences that would yield a duplicate key, each with the furthest value that its column holds.
using CountersBehind = std::map<std::string, std::string>;
CountersBehind find_counters_behind(Connection& connection);

}  // namespace tandem::postgres
