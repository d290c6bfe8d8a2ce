#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/postgres/connection.h"

namespace tandem::postgres {

// Where a capture finds its source's changes: in the server's own log, or in a table that triggers fill.
// Whatever is not described here is as in Source.
class ChangeLog {
 public:
  virtual ~ChangeLog() = default;

  virtual void create() = 0;
  // Throws if what holds the list of tables has gone.
  virtual void verify_list() = 0;
  // As Source::follow(). `unversioned` still lack the version triggers that they need.
  virtual Following set_tables(const std::vector<SourceTable>& tables,
                               const std::vector<TableName>& unversioned) = 0;
  virtual void verify(const Checkpoint& resume) = 0;
  virtual bool has_changes(const Checkpoint& resume, Position goal) = 0;
  virtual std::optional<HeldLog> held() = 0;
  virtual std::vector<std::string> installed_objects() = 0;
  virtual Checkpoint hold() = 0;
  virtual std::unique_ptr<LogReader> read(const Checkpoint& resume) = 0;
  virtual Position mark() = 0;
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
