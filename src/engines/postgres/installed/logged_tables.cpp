#include "engines/postgres/installed/logged_tables.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/messages.h"
#include "engines/postgres/installed/schema_log.h"
#include "engines/postgres/installed/shared_tables.h"

namespace tandem::postgres {

std::set<TableName> own_logged_tables() {
  std::set<TableName> own = tables_that_tell_provenance();
  own.insert({schema_log_table, message_table});
  return own;
}

std::map<uint64_t, std::string> tables_out_of_reach(Connection& connection,
                                                    const std::vector<SourceTable>& tables) {
  const Result found =
      connection.query(R"(
    SELECT oid FROM pg_class
    WHERE oid = ANY ($1) AND NOT (pg_has_role(relowner, 'USAGE') AND has_table_privilege(oid, 'SELECT')
                                  AND has_schema_privilege(relnamespace, 'USAGE')))",
                       {oid_array(tables, [](const SourceTable& table) { return table.schema.id; })});
  std::map<uint64_t, std::string> reasons;
  for (int row = 0; row < found.rows(); ++row) {
    reasons[found.number(row, 0)] =
        "Tandem's role may not publish or read it; `tandem check` prints the grants";
  }
  return reasons;
}

CapturedTables captured_tables_of(const std::vector<SourceTable>& tables,
                                  const std::map<uint64_t, LoggedTable>& logged,
                                  const std::map<uint64_t, std::string>& unfit) {
  CapturedTables following;
  for (const SourceTable& table : tables) {
    const auto member = logged.find(table.schema.id);
    const auto reason = unfit.find(table.schema.id);
    if (reason != unfit.end() || member == logged.end()) {
      following.put_off.push_back(fmt::format("{}: {}", table.schema.name.to_string(),
                                              reason != unfit.end() ? reason->second : locked_reason));
    }
    if (member == logged.end()) continue;
    following.tables.push_back({.schema = table.schema,
                                .aliases = table.aliases,
                                .logging = static_cast<uint64_t>(member->second.stretch),
                                .shape = shape_of(table.schema, member->second.columns_ever)});
  }
  return following;
}

}  // namespace tandem::postgres
