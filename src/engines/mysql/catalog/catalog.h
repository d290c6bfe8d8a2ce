#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connector/source.h"
#include "engines/mysql/catalog/table.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// Empty if there is no such table.
std::string show_create_table(Connection& connection, const std::string& name);
// Nothing for a view too.
std::optional<Table> read_table(Connection& connection, const std::string& name);
bool has_table(Connection& connection, const std::string& name);
// The user's, and those of Tandem's whose rows a capture reads.
// The server's list can lack a table whose files an ALTER is just swapping, so the `expected` ones are asked
// for by name too, which waits for that.
Tables read_tables(Connection& connection, std::set<std::string> expected = {});
// Differs after each change to them.
std::string digest_of(const Tables& tables);
// Only the user's.
std::vector<SourceTable> list_tables(const Tables& tables);

// A table's AUTO_INCREMENT counter goes by the table's name.
std::vector<Definition> list_sequences(Connection& connection);
// Nothing if the table has no counter.
std::optional<SequenceValue> read_counter(Connection& connection, const std::string& table);

// Compares bytes, and does not pad.
std::string_view exact_collation(const Connection& connection);

}  // namespace tandem::mysql
