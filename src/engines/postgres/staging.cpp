#include "engines/postgres/staging.h"

#include <fmt/format.h>

#include "engines/postgres/sql.h"

namespace tandem::postgres {
namespace {

std::string prefix_for(const std::string& apply_id) {
  return fmt::format("staging_{:016x}_", checksum(apply_id));
}

}  // namespace

TableName staging_name(const std::string& apply_id, const TableName& table) {
  return {"tandem", fmt::format("{}{:016x}", prefix_for(apply_id), checksum(identifier(table)))};
}

std::vector<std::string> staging_tables(Connection& connection, const std::string& apply_id) {
  const Result found = connection.query(R"(
    SELECT oid::regclass FROM pg_class
    WHERE relnamespace = 'tandem'::regnamespace AND relkind = 'r' AND starts_with(relname, $1))",
                                        {prefix_for(apply_id)});
  return found.first_column();
}

void create_staging(Connection& connection, const TableSchema& table, const TableName& staging) {
  connection.execute(fmt::format(
      "CREATE TABLE {0} AS SELECT {1} FROM {2} WITH NO DATA; ALTER TABLE {0} REPLICA IDENTITY FULL",
      identifier(staging), column_list(table), identifier(table.name)));
  if (table.key.empty()) return;
  connection.execute(fmt::format(
      "ALTER TABLE {} ADD PRIMARY KEY ({})", identifier(staging),
      join(table.key, ", ", [&](size_t column) { return identifier(table.columns[column].name); })));
}

void insert_from_staging(Connection& connection, const TableSchema& table, const TableName& staging) {
  connection.execute(fmt::format("INSERT INTO {0} ({1}) OVERRIDING SYSTEM VALUE SELECT {1} FROM {2}",
                                 identifier(table.name), column_list(table), identifier(staging)));
}

}  // namespace tandem::postgres
