#pragma once

#include <vector>

#include "engines/postgres/connection.h"
#include "model/definition.h"

// What two schemas can differ in, though no schema change carries it.
namespace tandem::postgres {

// The classes of the definitions for a database's locale and access, and for one of its settings.
constexpr const char* database_class = "DATABASE";
constexpr const char* setting_class = "SETTING";

// Adds the locale, the access, the settings and invalid indexes, and marks the constraints whose triggers are
// disabled.
void add_unlogged_facts(Connection& connection, std::vector<Definition>& objects);
// Gives a sequence `behind_rows_fact` if a unique index holds its next value, or a later one.
void check_counters(Connection& connection, std::vector<Definition>& objects);

}  // namespace tandem::postgres
