#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"
#include "engines/postgres/installed/logged_tables.h"

namespace tandem::postgres {

// Where a capture finds its source's changes: in the server's own log, or in a table that triggers fill.
// Methods without a comment are as in LogSource and SnapshotSource; current_position() is current_position().
class ChangeLog {
 public:
  virtual ~ChangeLog() = default;

  // `may_take_all` allows a publication FOR ALL TABLES, since event triggers give each table an identity.
  // Returns the tables that it still waits for, as in CapturedTables::put_off.
  virtual std::vector<std::string> create(bool may_take_all) = 0;
  // The SQL that adds a table to the log, as a string for SQL's format() with %1$s for the table.
  virtual std::string joining() const = 0;
  // Throws if the publication, or the table of changes, has gone.
  virtual void verify_list() = 0;
  virtual CapturedTables set_tables(const WantedTables& wanted) = 0;
  virtual void verify(const Checkpoint& resume) = 0;
  virtual bool has_changes(const Checkpoint& resume, Position goal) = 0;
  virtual std::optional<HeldLog> held() = 0;
  virtual std::vector<std::string> installed_objects() = 0;
  virtual Checkpoint hold() = 0;
  virtual std::unique_ptr<LogReader> read(const Checkpoint& resume) = 0;
  virtual Position current_position() = 0;
  virtual std::unique_ptr<Snapshot> take_snapshot() = 0;
  virtual void release() = 0;
  // After release(). The shared tables stay.
  virtual void remove() = 0;
};

// Each of these must outlive the log.
struct LogAccess {
  const DatabaseUrl& url;
  Connection& connection;
  const CaptureSetup& setup;
  const std::stop_token& stop;
};

std::unique_ptr<ChangeLog> open_slot_log(const LogAccess& access);
std::unique_ptr<ChangeLog> open_trigger_log(const LogAccess& access);

}  // namespace tandem::postgres
