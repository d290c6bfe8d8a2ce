#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// What capture by slot and capture by triggers share for keeping their lists of logged tables.

inline const std::string locked_reason =
    "waiting for a moment when it can be locked without holding up the application";

// An SQL literal: a regular expression for the names of captures' publications.
constexpr std::string_view own_publication_pattern = R"('^tandem_\w+_[0-9a-f]{12}$')";

// An SQL condition: the database has a capture.
inline const std::string has_any_capture =
    "(EXISTS (SELECT FROM pg_publication WHERE pubname ~ " + std::string(own_publication_pattern) + R"()
   OR EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('tandem') AND relname ~ '^changes_[0-9a-f]{16}$')))";

struct WantedTables {
  // As in LogSource::follow().
  const std::vector<SourceTable>& tables;
  // These still lack the version triggers that they need.
  std::vector<TableName> unversioned;
  // The oids of all user tables when `tables` was chosen. Only these may be removed from the log: a newer
  // table may have been added by an event trigger since.
  const std::set<uint64_t>& listed;
  // As in ChangeLog::create().
  bool may_take_all = false;
};

struct LoggedTable {
  TableName name;
  // Identifies an unbroken period of logging: it changes whenever the table's logging was interrupted.
  int64_t stretch = 0;
  int64_t columns_ever = 0;
};

// Those of Tandem's tables that every capture logs.
std::set<TableName> own_logged_tables();
// By oid, the tables that Tandem's role may not publish or read, each with a message.
std::map<uint64_t, std::string> tables_out_of_reach(Connection& connection,
                                                    const std::vector<SourceTable>& tables);
CapturedTables captured_tables_of(const std::vector<SourceTable>& tables,
                                  const std::map<uint64_t, LoggedTable>& logged,
                                  const std::map<uint64_t, std::string>& unfit);

}  // namespace tandem::postgres
