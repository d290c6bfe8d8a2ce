// sqlite/installed/ manages what Tandem creates in a database: a capture's change table and triggers, and the
// tables for schema notes, records and row versions. Start with triggers.cpp, then ChangeLog.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/sqlite/catalog/catalog.h"
#include "engines/sqlite/installed/schema_log.h"

namespace tandem::sqlite {

// Creates the marker table _tandem, if it is missing. It holds the database's origin name and the format
// version. Call inside a transaction.
void install_database_marker(Database& database);
// Drops the marker if no other object of Tandem's is left.
void remove_database_marker_if_unused(Database& database);
// Empty if there is no marker. Throws if the format is a newer one.
std::string read_origin(Database& database);
// Throws if the format is a newer one. For commands that write without having checked the setup.
void require_known_format(Database& database);

// Create and drop _tandem_tag, the table in which a transaction sets its tag.
void install_tag_table(Database& database);
void remove_tag_table_if_unused(Database& database);

// One capture's change table and the triggers that fill it. A position is a row number in it. The
// row at the acknowledged position is never pruned, so numbers are not used twice.
class ChangeLog {
 public:
  struct LoggedTable {
    Table table;
    SharedSchema schema;
    // For a versioned table, an update is captured even if it changes no value.
    bool is_versioned = false;
  };

  // `database` must outlive it.
  ChangeLog(Database& database, const std::string& capture_id)
      : database_(database), capture_id_(capture_id), name_(name_for(capture_id)) {}

  // The change table's name, which needs no quoting.
  static std::string name_for(const std::string& capture_id) { return "_tandem_" + capture_id; }

  // The names of all captures' change tables.
  static std::vector<std::string> names_in(Database& database);

  Database& database() const { return database_; }
  const std::string& name() const { return name_; }
  SchemaLog& notes() { return notes_; }
  bool exists() const { return database_.has_table(name_); }
  std::vector<std::string> object_names() const;

  int64_t first_row() const;
  int64_t last_row() const;
  // When the row was written, in Unix milliseconds as text. Nothing if there is no such row.
  std::optional<std::string> time_of(int64_t row) const;

  // Inside a write transaction.
  void create();
  int64_t add_boundary();
  void drop();

  // Call outside a transaction. Adds a boundary and returns its position, leaving a read transaction open
  // that sees the database exactly at that position.
  int64_t begin_reading_at_new_boundary();

  // As LogSource::follow(). A table whose triggers may have missed a change gets a new number.
  std::vector<CapturedTable> set_tables(const std::vector<SourceTable>& tables);
  // Sets the id of each table whose triggers are intact to its number in the change table.
  void identify(std::vector<SourceTable>& tables) const;
  // As of the last set_tables(), by number.
  const std::map<int64_t, LoggedTable>& tables() const { return tables_; }
  // Inside a transaction.
  bool schema_changed_since_set() const {
    return database_.number("PRAGMA schema_version") != schema_version_;
  }

  // Deletes the rows before `row`, a few at a time so that the application is not held up.
  void prune_before(int64_t row);

 private:
  struct Installed {
    // By the name of each object that logs a table.
    std::map<std::string, std::string> statements;
    // By table name.
    std::map<std::string, int64_t> numbers;
    bool rowids_moved = false;
  };

  Installed read_installed() const;
  void notice_emptied_columns();
  // If the table's triggers are intact, removes them from `installed` and returns its number; else 0.
  int64_t claim(const Table& table, Installed& installed) const;
  int64_t extend(const Table& table, Installed& installed);
  void reset_canary();
  bool reconcile(const std::vector<SourceTable>& tables, bool may_write);
  void install_logging(int64_t number, const Table& table);
  void widen(size_t columns);
  void drop_object(const std::string& object);

  Database& database_;
  std::string capture_id_;
  std::string name_;
  SchemaLog notes_{database_, name_};
  std::map<int64_t, LoggedTable> tables_;
  int64_t schema_version_ = -1;
};

}  // namespace tandem::sqlite
