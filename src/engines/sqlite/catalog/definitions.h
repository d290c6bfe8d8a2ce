#pragma once

#include <string>
#include <vector>

#include "engines/sqlite/client/database.h"
#include "model/definition.h"

namespace tandem::sqlite {

// The tables, indexes, views and triggers, without ids. Each has its statement as the fact `sql`, and a table
// also has `column.N` and `text.N` for each column's name and definition.
std::vector<Definition> read_definitions(Database& database);

// One for each table with AUTOINCREMENT.
std::vector<Definition> list_sequences(Database& database);
int64_t read_sequence(Database& database, const std::string& table);

}  // namespace tandem::sqlite
