#include "engines/postgres/own_schema.h"

#include "connector/target.h"
#include "engines/postgres/sql.h"

namespace tandem::postgres {
namespace {

void require_format(Connection& connection) {
  require_database_format(connection.execute("SELECT version FROM tandem.format").number());
}

}  // namespace

bool has_own_table(Connection& connection, const std::string& table) {
  return connection
      .query(
          "SELECT EXISTS (SELECT FROM pg_class WHERE relname = $1 AND relnamespace = "
          "to_regnamespace('tandem'))",
          {table})
      .flag();
}

void lock_own_schema(Connection& connection) {
  // The number spells "tandem".
  connection.execute("SELECT pg_advisory_xact_lock(x'74616e64656d'::bigint)");
}

// Each table has a primary key, so that somebody's publication of all tables cannot make it read-only.
// The version is a view, so that a dump of the schema alone has it too.
void install_own_tables(Connection& connection, const std::string& table, const std::string& definitions) {
  lock_own_schema(connection);
  if (!has_own_table(connection, "format")) {
    if (connection.execute("SELECT to_regnamespace('tandem') IS NULL").flag()) {
      connection.execute("CREATE SCHEMA tandem");
    }
    connection.execute(
        fmt::format("CREATE VIEW tandem.format AS SELECT {} AS version", database_format_version));
  }
  require_format(connection);
  if (!has_own_table(connection, table)) connection.execute(definitions);
}

void drop_own_tables_if_unused(Connection& connection, const std::vector<std::string>& tables) {
  lock_own_schema(connection);
  if (!has_own_table(connection, tables.front())) return;
  if (connection.execute(fmt::format("SELECT EXISTS (SELECT FROM tandem.{})", tables.front())).flag()) return;
  connection.execute("DROP TABLE " +
                     join(tables, ", ", [](const std::string& table) { return "tandem." + table; }));
  const Result others = connection.execute(R"(
    SELECT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass
                   AND refobjid = 'tandem'::regnamespace AND objid <> 'tandem.format'::regclass AND deptype = 'n'))");
  if (!others.flag()) connection.execute("DROP VIEW tandem.format; DROP SCHEMA tandem");
}

void check_own_schema(Connection& connection, Findings& findings) {
  const std::string user = identifier(connection.user());
  const Result schema = connection.execute(
      "SELECT pg_has_role(nspowner, 'USAGE'), nspowner::regrole FROM pg_namespace WHERE nspname = 'tandem'");
  if (schema.rows() > 0 && !schema.flag(0, 0)) {
    findings.problem(fmt::format("schema tandem belongs to {}", schema.text(0, 1)),
                     fmt::format("GRANT {} TO {};", schema.text(0, 1), user));
  } else if (has_own_table(connection, "format")) {
    require_format(connection);
  }
  if (!connection.execute("SELECT has_database_privilege(current_database(), 'CREATE')").flag()) {
    findings.problem(
        fmt::format("{} may not create Tandem's objects in database {}", user, connection.database()),
        fmt::format("GRANT CREATE ON DATABASE {} TO {};", identifier(connection.database()), user));
  }
}

}  // namespace tandem::postgres
