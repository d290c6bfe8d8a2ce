#pragma once

#include <optional>
#include <set>
#include <string>

#include "engines/mysql/catalog/table.h"
#include "engines/mysql/client/connection.h"
#include "model/position.h"

namespace tandem::mysql {

// A capture's tables as they were at each position that it may resume from. They are kept on the source, and
// so follow it to a replica that takes over.
class SchemaHistory {
 public:
  SchemaHistory(Connection& connection, const std::string& capture_id)
      : connection_(connection), own_rows_("capture_id = " + literal(capture_id)), capture_id_(capture_id) {}

  Tables read(Position position);
  // Of all that it holds, at whatever position.
  std::set<std::string> names();
  // Of the tables with these names, some of which may have gone.
  void write(Position position, const Tables& tables, const std::set<std::string>& names);
  // Forgets what only earlier positions need.
  void prune(Position durable);
  Position pruned_through();
  void clear();

 private:
  Connection& connection_;
  std::string own_rows_;
  std::string capture_id_;
  // While it is set, there may be something to forget.
  std::optional<Position> last_written_ = Position();
};

}  // namespace tandem::mysql
