#pragma once

#include <string>
#include <string_view>

#include "engines/postgres/client/connection.h"
#include "model/table_schema.h"

namespace tandem::postgres {

constexpr std::string_view log_trigger_prefix = "_tandem_log_";

// The SQL of one capture by triggers.
class TriggerSql {
 public:
  explicit TriggerSql(const std::string& capture_id);

  // Replaces each {id} in `text` with the capture's hash. `text` is a format string, so add users' text
  // later.
  std::string operator()(std::string_view text) const;

  std::string create_objects() const;
  // `table` is ready for SQL.
  std::string create_triggers(const std::string& table) const;
  std::string drop_triggers(const TableName& table) const;
  // Also drops every trigger that is left.
  std::string drop_objects() const;

 private:
  std::string id_;
};

// Whether that capture logs this very database by triggers. False in a restored backup of its source.
bool has_trigger_log(Connection& connection, const std::string& capture_id);
// Drops the capture's objects from a restored backup of its source.
void remove_trigger_log(Connection& connection, const std::string& capture_id);

}  // namespace tandem::postgres
