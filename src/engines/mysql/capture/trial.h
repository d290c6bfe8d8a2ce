#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engines/mysql/capture/binlog.h"
#include "engines/mysql/catalog/definitions.h"
#include "engines/mysql/client/connection.h"
#include "model/owned_row.h"

namespace tandem::mysql {

// The log has a schema change only as its statement. The server says what that does to a table, by doing it
// to an empty temporary one. Nothing that could name another table is given to it: foreign keys, partitions
// and renaming are worked out here.
class Trial {
 public:
  // The statement is read with the settings of `query`.
  explicit Trial(Connection& connection, const Query& query = {});

  // Each takes what follows the table's name, and throws a lasting error if the server does not.
  // `inherited` has the options that the database gives a table which names no character set.
  Table create(const std::string& name, Words words, const std::string& inherited = {});
  Table alter(const Table& table, Words words);
  // What an insert with no values would give the schema's columns.
  OwnedRow defaults_of(const Table& table);

  // What alter() has found.
  const ColumnMoves& moves() const { return moves_; }
  const std::optional<TableName>& new_name() const { return new_name_; }

 private:
  // Returns what the server is to get of a column, an index or a constraint.
  std::string take_item(Words item);
  std::string take_clause(Words clause);
  std::string take_drop(Words clause);
  // Returns those that decide about columns, and the comment.
  std::string take_options(Words options);
  std::string with_own_check_names(const std::string& statement, SqlFlavour flavour);
  void restore_names(Table& found) const;
  void create_from(const Table& table);
  void run_and_read(const std::string& statement);
  void put_back_aside();
  void name_part(Table::Part& part) const;

  Connection& connection_;
  SqlFlavour flavour_;
  std::string settings_;
  // The real ones, by those on the temporary table.
  std::map<std::string, std::string> check_names_;
  Table table_;
  // Foreign keys and full-text indexes, which a temporary table cannot have.
  std::vector<Table::Part> aside_;
  std::vector<Table::Part> added_aside_;
  ColumnMoves moves_;
  std::optional<TableName> new_name_;
  bool has_new_options_ = false;
};

}  // namespace tandem::mysql
