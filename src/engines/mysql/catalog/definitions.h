#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engines/mysql/catalog/table.h"
#include "model/definition.h"

namespace tandem::mysql {

// Columns, indexes and constraints have their `text`, as in Table. Views, triggers and routines have `what`
// they are, and their `sql` with the `mode` in which it is read.

Definition counter_of(const std::string& table, const std::string& column);
Definition definition_of(const Table& table);
// With its parts.
std::vector<Definition> definitions_of(const Table& table);

// What an ALTER TABLE has said about columns, by their old names in lower case.
struct ColumnMoves {
  std::map<std::string, std::string> renamed;
  std::set<std::string> dropped;

  // Empty if it has gone.
  std::string name_after(const std::string& column) const;
};

// Of two states of a table with one name.
std::vector<Alteration> differences(const Table& before, const Table& after, const ColumnMoves& moves);

// Of a definition that is one.
Table::Column column_in(const Definition& column);
Table::Part part_in(const Definition& part);

// As a target is to have it: without the name of its database, and a trigger only for others than Tandem.
// Nothing if the statement creates no view, trigger or routine.
std::optional<Definition> program_in(std::string_view statement, SqlFlavour flavour,
                                     const std::string& database, const Tables& tables);
Definition program_named(const std::string& what, const std::string& name);
// Set in each of Tandem's connections to a target, where triggers cannot be switched off.
constexpr std::string_view applying_variable = "@tandem_applying";

}  // namespace tandem::mysql
