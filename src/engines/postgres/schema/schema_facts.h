#pragma once

#include <map>
#include <vector>

#include "engines/postgres/client/connection.h"
#include "model/definition.h"

// What two schemas can differ in, though no schema change carries it.
namespace tandem::postgres {

// The classes of the definitions for a database's locale and access, and for one of its settings.
constexpr const char* database_class = "DATABASE";
constexpr const char* setting_class = "SETTING";

// Adds the locale, the access, the settings and invalid indexes, and marks the constraints whose triggers are
// disabled.
void add_unlogged_facts(Connection& connection, std::vector<Definition>& objects);
// The sequences whose next value, or a later one, is in a unique index already: by id, that furthest value.
using CountersBehind = std::map<std::string, std::string>;
CountersBehind find_counters_behind(Connection& connection);

}  // namespace tandem::postgres
