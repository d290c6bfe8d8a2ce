#include "engines/postgres/installed/own_schema.h"

#include "connector/target.h"
#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/logged_tables.h"

namespace tandem::postgres {
namespace {

void require_format(Connection& connection) {
  require_database_format(connection.execute("SELECT version FROM tandem.format").number());
}

// Somebody's publication FOR ALL TABLES would include Tandem's tables, and its subscription stops for good at
// a row of a table that it lacks. The advice recreates the publication in one transaction, which loses no
// changes. Before version 15, a publication cannot list schemas.
void check_other_publications(Connection& connection, bool is_installed, Diagnostics& diagnostics) {
  const Result found = connection.execute(fmt::format(R"(
    SELECT pubname, format('BEGIN; DROP PUBLICATION %1$I; CREATE PUBLICATION %1$I %2$s WITH (publish = %3$L, publish_via_partition_root = %4$s%5$s); ALTER PUBLICATION %1$I OWNER TO %6$s; COMMIT;',
      pubname, CASE WHEN current_setting('server_version_num')::int >= 150000
        THEN (SELECT 'FOR TABLES IN SCHEMA ' || string_agg(quote_ident(nspname), ', ') FROM pg_namespace n WHERE {0})
        ELSE (SELECT 'FOR TABLE ' || string_agg(relid::regclass::text, ', ') FROM pg_get_publication_tables(pubname)) END,
      concat_ws(', ', CASE WHEN pubinsert THEN 'insert' END, CASE WHEN pubupdate THEN 'update' END, CASE WHEN pubdelete THEN 'delete' END,
                CASE WHEN pubtruncate THEN 'truncate' END), pubviaroot::text,
      CASE to_jsonb(p) ->> 'pubgencols' WHEN 's' THEN ', publish_generated_columns = stored' END, pubowner::regrole)
    FROM pg_publication p WHERE puballtables AND pubname !~ {1} AND EXISTS (
      SELECT FROM pg_replication_slots WHERE database = current_database() AND plugin = 'pgoutput' AND slot_name !~ '^tandem_'))",
                                                      is_user_schema, own_publication_pattern));
  for (int row = 0; row < found.rows(); ++row) {
    const std::string what =
        fmt::format("the publication {} is of all tables, and Tandem's own stop a subscription to it",
                    found.text(row, 0));
    is_installed ? diagnostics.notice(what, found.text(row, 1))
                 : diagnostics.problem(what, found.text(row, 1));
  }
}

}  // namespace

bool has_own_table(Connection& connection, const std::string& table) {
  return connection.query(own_table_query, {table}).flag();
}

void require_known_format(Connection& connection) {
  if (has_own_table(connection, "format")) require_format(connection);
}

void lock_own_schema(Connection& connection) { connection.execute(own_schema_lock); }

// Each table has a primary key, or a publication FOR ALL TABLES would make its updates and deletes fail. The
// format version is a view, so that a schema-only dump has it too.
void install_own_tables(Connection& connection, const std::string& table, const std::string& definitions) {
  const auto has = [](const std::string& name) {
    return fmt::format(
        "EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
        "WHERE nspname = 'tandem' AND relname = {})",
        literal(name));
  };
  const Result found =
      connection.execute(fmt::format("{}; SELECT {}, {}", own_schema_lock, has("format"), has(table)));
  if (!found.flag(0, 0)) {
    if (connection.execute("SELECT to_regnamespace('tandem') IS NULL").flag()) {
      connection.execute("CREATE SCHEMA tandem");
    }
    connection.execute(
        fmt::format("CREATE VIEW tandem.format AS SELECT {} AS version", database_format_version));
  }
  require_format(connection);
  if (!found.flag(0, 1)) connection.execute(definitions);
  connection.execute(set_own_grants);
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

void check_own_schema(Connection& connection, Diagnostics& diagnostics) {
  const std::string user = identifier(connection.user());
  const Result found = connection.query(fmt::format(R"(
    SELECT NOT pg_has_role(nspowner, 'USAGE'), nspowner::regrole, ({}),
           has_database_privilege(current_database(), 'CREATE'), (SELECT rolsuper FROM pg_roles WHERE oid = nspowner)
    FROM (SELECT) one LEFT JOIN pg_namespace ON nspname = 'tandem')",
                                                    own_table_query),
                                        {"format"});
  if (found.flag(0, 0)) {
    diagnostics.problem(fmt::format("schema tandem belongs to {}", found.text(0, 1)),
                        found.flag(0, 4) ? fmt::format("run `tandem teardown` as {}, and start again as {}",
                                                       found.text(0, 1), user)
                                         : fmt::format("GRANT {} TO {};", found.text(0, 1), user));
  } else if (found.flag(0, 2)) {
    require_format(connection);
  }
  check_other_publications(connection, found.flag(0, 2), diagnostics);
  if (!found.flag(0, 3)) {
    diagnostics.problem(
        fmt::format("{} may not create Tandem's objects in database {}", user, connection.database()),
        fmt::format("GRANT CREATE ON DATABASE {} TO {};", identifier(connection.database()), user));
  }
}

}  // namespace tandem::postgres
