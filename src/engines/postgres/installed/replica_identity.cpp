#include "engines/postgres/installed/replica_identity.h"

#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/client/locks.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/own_schema.h"

namespace tandem::postgres {
namespace {

// Returns whether it changed the identity, or NULL if no identity would work: from version 18 on, FULL makes
// updates fail if the table has a virtual generated column.
//
// Going back from FULL only saves log space. So it never waits for the table's lock, nor newly takes it
// inside a longer transaction, which would block the application until the commit.
constexpr std::string_view fit_function = R"sql(
  CREATE OR REPLACE FUNCTION tandem.fit_identity(_table regclass, _needs_full boolean, _may_relax boolean) RETURNS boolean
  LANGUAGE plpgsql AS $$
  DECLARE _now text; _own text; _wanted text; _in_ddl text := current_setting('tandem.in_ddl', true);
  BEGIN
    SELECT now, CASE WHEN relreplident IN ('f', 'i') THEN coalesce(original, now) ELSE now END INTO _now, _own
    FROM pg_class LEFT JOIN tandem.replica_identities ON relation = oid, coalesce(CASE relreplident WHEN 'f' THEN 'full' WHEN 'n' THEN 'nothing' WHEN 'i' THEN (
      SELECT 'index ' || x.relname FROM pg_index JOIN pg_class x ON x.oid = indexrelid WHERE indrelid = _table AND indisreplident) END, 'default') now
    WHERE oid = _table;
    IF NOT FOUND THEN RETURN false; END IF;
    IF NOT _needs_full AND _own <> 'full' AND (_now <> 'full' OR _may_relax) THEN
      SELECT CASE WHEN indisprimary THEN 'default' ELSE 'index ' || x.relname END INTO _wanted FROM pg_index i JOIN pg_class x ON x.oid = indexrelid
      WHERE indrelid = _table AND {identifies_rows}
      ORDER BY 'index ' || x.relname = _own DESC, indisprimary DESC, indisreplident DESC, indnkeyatts, indexrelid LIMIT 1;
      IF _wanted = 'default' AND _own <> 'default' THEN
        SELECT 'index ' || relname INTO _wanted FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = _table AND indisprimary;
      END IF;
    END IF;
    _wanted := coalesce(_wanted, 'full');
    IF _wanted = 'full' AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = _table AND attgenerated = 'v' AND NOT attisdropped) THEN RETURN NULL; END IF;
    IF _wanted = _now AND (_now <> 'default' OR (SELECT relreplident FROM pg_class WHERE oid = _table) = 'd') THEN RETURN false; END IF;
    IF _now = 'full' THEN
      IF statement_timestamp() <> transaction_timestamp() AND NOT EXISTS (
        SELECT FROM pg_locks WHERE relation = _table AND pid = pg_backend_pid() AND mode = 'AccessExclusiveLock') THEN RETURN false; END IF;
      EXECUTE format('LOCK ONLY %s NOWAIT', _table);
    END IF;
    PERFORM set_config('tandem.in_ddl', 'on', true);
    EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', _table,
                   CASE WHEN _wanted ~ '^index ' THEN 'USING INDEX ' || quote_ident(substr(_wanted, 7)) ELSE _wanted END);
    PERFORM set_config('tandem.in_ddl', coalesce(_in_ddl, ''), true);
    DELETE FROM tandem.replica_identities WHERE relation = _table;
    INSERT INTO tandem.replica_identities SELECT _table, _own WHERE _own <> _wanted;
    RETURN true;
  END $$)sql";

}  // namespace

std::string identity_functions() {
  return fmt::format(fmt::runtime(fit_function), fmt::arg("identifies_rows", identifies_rows));
}

bool fit_identity(Connection& connection, uint64_t table, bool needs_full) {
  return try_with_locks(connection, LockStrength::strong, [&] {
    connection.query("SELECT tandem.fit_identity($1::oid, $2, false)",
                     {std::to_string(table), needs_full ? "t" : "f"});
  });
}

void answer_identity_requests(Connection& connection) {
  const Result tables = connection.execute(fmt::format(R"(
    SELECT objid FROM pg_locks l JOIN pg_database d ON d.oid = database AND datname = current_database()
    WHERE locktype = 'advisory' AND classid = {} AND objsubid = 2
      AND EXISTS (SELECT FROM tandem.replica_identities i JOIN pg_class c ON c.oid = i.relation WHERE relreplident = 'i'))",
                                                       full_identity_request));
  for (int row = 0; row < tables.rows(); ++row) fit_identity(connection, tables.number(row, 0), true);
}

std::string identity_clause(const std::string& stored) {
  constexpr std::string_view index = "index ";
  return stored.starts_with(index) ? "USING INDEX " + identifier(stored.substr(index.size())) : stored;
}

std::vector<ChangedIdentity> changed_identities(Connection& connection,
                                                const std::optional<std::string>& publication) {
  if (!has_own_table(connection, "replica_identities")) return {};
  const Result found = connection.query(R"(
    SELECT n.nspname, c.relname, CASE WHEN original = 'nothing' OR EXISTS (
      SELECT FROM pg_index JOIN pg_class x ON x.oid = indexrelid WHERE indrelid = c.oid AND 'index ' || x.relname = original)
      THEN original ELSE 'default' END FROM tandem.replica_identities r
    JOIN pg_class c ON c.oid = r.relation JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relreplident IN ('f', 'i') AND (pg_has_role(c.relowner, 'USAGE') OR NOT $2) AND (n.nspname, c.relname) NOT IN (
      SELECT t.schemaname, t.tablename FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
      WHERE (p.pubupdate OR p.pubdelete) AND p.pubname <> $1 AND $2))",
                                        {publication.value_or(""), publication ? "true" : "false"});
  std::vector<ChangedIdentity> identities;
  for (int row = 0; row < found.rows(); ++row) {
    identities.push_back({{found.text(row, 0), found.text(row, 1)}, found.text(row, 2)});
  }
  return identities;
}

bool try_to_restore_identities(Connection& connection) {
  for (const ChangedIdentity& identity : changed_identities(connection, "")) {
    const auto restore = [&] {
      connection.execute(fmt::format(R"(SET LOCAL tandem.in_ddl = on; ALTER TABLE ONLY {} REPLICA IDENTITY {};
                                        DELETE FROM tandem.replica_identities WHERE relation = {}::regclass)",
                                     identifier(identity.table), identity_clause(identity.original),
                                     literal(identifier(identity.table))));
    };
    if (!try_with_locks(connection, LockStrength::strong, restore)) return false;
  }
  return try_with_locks(connection, LockStrength::weak, [&] {
    lock_own_schema(connection);
    if (!has_own_table(connection, "replica_identities")) return;
    connection.execute(R"(
      DELETE FROM tandem.replica_identities
      WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relreplident IN ('f', 'i')))");
    if (!has_own_table(connection, "definitions"))
      drop_own_tables_if_unused(connection, {"replica_identities"});
  });
}

void restore_identities(Connection& connection) {
  retry_while_locked("a table whose replica identity must be put back",
                     [&] { return try_to_restore_identities(connection); });
}

}  // namespace tandem::postgres
