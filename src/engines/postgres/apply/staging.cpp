#include "engines/postgres/apply/staging.h"

#include <fmt/format.h>

#include "engines/postgres/catalog/owner_code.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/own_schema.h"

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
  // With the source's types, since the table itself may get its columns only with the new rows.
  const auto define = [](const Column& column) { return identifier(column.name) + " " + column.native_type; };
  connection.execute(fmt::format("CREATE TABLE {0} ({1}); ALTER TABLE {0} REPLICA IDENTITY FULL",
                                 identifier(staging), join(table.columns, ", ", define)));
  connection.execute(set_own_grants);
  if (table.key.empty()) return;
  connection.execute(fmt::format(
      "ALTER TABLE {} ADD PRIMARY KEY ({})", identifier(staging),
      join(table.key, ", ", [&](size_t column) { return identifier(table.columns[column].name); })));
}

// The source's rows may violate a NOT VALID check, so such checks are dropped for the insert and added back.
void insert_from_staging(Pipeline& pipeline, const TableSchema& table, const TableName& staging) {
  Connection& connection = pipeline.sync();
  const Result checks = connection.query(R"(
    SELECT string_agg(format('ALTER TABLE %s DROP CONSTRAINT %I;', $1::regclass, conname), ''),
           string_agg(format('ALTER TABLE %s ADD CONSTRAINT %I %s;', $1::regclass, conname, pg_get_constraintdef(k.oid)), '')
    FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
    WHERE conrelid = $1::regclass AND contype = 'c' AND NOT convalidated AND coninhcount = 0 AND pg_has_role(relowner, 'USAGE'))",
                                         {identifier(table.name)});
  const std::string name = identifier(table.name);
  const std::optional<OwnerCode> code = find_owner_code(connection, table.name);
  const Statement insert{.text =
                             fmt::format("INSERT INTO {0} ({1}) OVERRIDING SYSTEM VALUE SELECT {1} FROM {2}",
                                         code && code->needs_view ? owners_view : name, column_list(table),
                                         identifier(staging))};
  if (!code)
    return void(
        connection.execute(fmt::format("{} {}; {}", checks.text(0, 0), insert.text, checks.text(0, 1))));
  connection.execute(
      fmt::format("{} GRANT SELECT ON {} TO {}", checks.text(0, 0), identifier(staging), code->role));
  enqueue_as_owner(pipeline, *code, name, as_owner(*code, insert, {}), {});
  pipeline.sync().execute(with_code_of(connection, table.name, checks.text(0, 1) + "SELECT"));
}

}  // namespace tandem::postgres
