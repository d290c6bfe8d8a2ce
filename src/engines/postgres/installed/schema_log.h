#pragma once

#include <functional>
#include <string>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"
#include "model/schema_change.h"

namespace tandem::postgres {

// Puts schema changes and sequence updates into the source's log, as *notes*: rows of a table that every
// capture publishes. tandem.definitions holds the schema as last logged. `connection` must outlive it.
class SchemaLog {
 public:
  explicit SchemaLog(Connection& connection) : connection_(connection) {}

  // Outside a transaction. Event triggers are left out if the role may not create them.
  void install(bool with_event_triggers);
  bool has_event_triggers();
  bool has_unsafe_triggers();
  bool may_create_event_triggers();
  // Whether the event triggers give a new table its replica identity and have it logged.
  bool watches_new_tables();
  // Tells the triggers which new tables a capture wants. `joining` is as ChangeLog::joining() gives it.
  void enrol(const CaptureSetup& setup, const std::string& joining);
  void withdraw(const CaptureSetup& setup);

  // Logs whatever the event triggers have not. Returns false if a lock was in the way.
  bool catch_up(bool is_first = false);
  // By table: how many rewrites catch_up() has found.
  std::map<uint64_t, uint64_t> late_rewrites();
  // A token that changes with each logged schema change.
  std::string version();
  void note_sequences(const std::vector<Definition>& sequences);
  void interleave(const std::vector<Definition>& sequences, const Interleaving& interleaving);

 private:
  void install_if_outdated(const std::string& function, const std::string& sql);

  Connection& connection_;
};

inline const TableName schema_log_table = {"tandem", "schema_log"};

// Once no capture is left. Inside a transaction.
void remove_schema_log(Connection& connection);
// Decodes a row of `schema_log_table` into changes for `take`. `capture` is as object_name() gives it.
void read_schema_log(const Change& row, std::string_view capture,
                     const std::function<void(const Change&)>& take);
// The tables that a note creates, and whose first rows may come before it.
std::vector<uint32_t> tables_created_in(std::string_view note);

}  // namespace tandem::postgres
