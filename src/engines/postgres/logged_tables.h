#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connector/source.h"
#include "engines/postgres/connection.h"

namespace tandem::postgres {

// What both ways to log changes share in keeping their lists of tables.

inline const std::string locked_reason =
    "waiting for a moment when it can be locked without holding up the application";

// An SQL condition: the database has a capture.
constexpr std::string_view has_any_capture = R"(
  (EXISTS (SELECT FROM pg_publication WHERE pubname ~ '^tandem_\w+_[0-9a-f]{12}$')
   OR EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('tandem') AND relname ~ '^changes_[0-9a-f]{16}$')))";

struct LoggedTable {
  TableName name;
  // Differs once its logging has been interrupted.
  int64_t stretch = 0;
  int64_t columns_ever = 0;
};

// Those of Tandem's tables that every capture logs.
std::set<TableName> own_logged_tables();
// Why, by oid, the role may not have some of them logged.
std::map<uint64_t, std::string> tables_out_of_reach(Connection& connection,
                                                    const std::vector<SourceTable>& tables);
Following following_of(const std::vector<SourceTable>& tables, const std::map<uint64_t, LoggedTable>& logged,
                       const std::map<uint64_t, std::string>& unfit);

}  // namespace tandem::postgres
