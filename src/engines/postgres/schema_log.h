#pragma once

#include <functional>
#include <string>

#include "connector/source.h"
#include "engines/postgres/connection.h"
#include "model/schema_change.h"

namespace tandem::postgres {

// Puts schema changes and sequence marks into the source's log, as rows of a table that every capture
// publishes. tandem.definitions holds the schema as it was last logged. `connection` must outlive it.
class SchemaLog {
 public:
  explicit SchemaLog(Connection& connection) : connection_(connection) {}

  // Outside a transaction. Event triggers are left out if the role may not create them.
  void install(bool with_event_triggers);
  bool has_event_triggers();
  bool may_create_event_triggers();
  // Logs whatever the event triggers have not. Returns false if a lock was in the way.
  bool catch_up();
  // Differs after each change that is logged.
  std::string version();
  void note_sequences(const std::vector<Definition>& sequences);
  void interleave(const std::vector<Definition>& sequences, const Interleaving& interleaving);

 private:
  Connection& connection_;
  // Of the catalog, when it was last in step with the definitions.
  std::string fingerprint_;
};

inline const TableName schema_log_table = {"tandem", "schema_log"};

// Once no capture is left. Inside a transaction.
void remove_schema_log(Connection& connection);
// Hands over the notes in a row of that table.
void read_schema_log(const Change& row, const std::function<void(const Change&)>& take);

}  // namespace tandem::postgres
