#include "engines/postgres/replica_identity.h"

#include "base/log.h"
#include "engines/postgres/locks.h"
#include "engines/postgres/own_schema.h"
#include "engines/postgres/sql.h"

namespace tandem::postgres {
namespace {

std::string clause_for(Connection& connection, const ChangedIdentity& identity) {
  if (identity.original == "nothing") return "NOTHING";
  const Result index = connection.query(R"(
    SELECT x.relname FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
    WHERE i.indrelid = $1::regclass AND 'index ' || x.relname = $2)",
                                        {identifier(identity.table), identity.original});
  return index.rows() > 0 ? "USING INDEX " + identifier(index.text()) : "DEFAULT";
}

}  // namespace

bool give_full_identity(Connection& connection, const TableName& table) {
  const bool done = try_with_locks(connection, LockStrength::strong, [&] {
    install_own_tables(connection, "replica_identities", identities_definition);
    connection.query(R"(
      INSERT INTO tandem.replica_identities
      SELECT c.oid, CASE c.relreplident WHEN 'n' THEN 'nothing' ELSE coalesce((
        SELECT 'index ' || x.relname FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
        WHERE i.indrelid = c.oid AND i.indisreplident), 'default') END
      FROM pg_class c WHERE c.oid = $1::regclass AND c.relreplident <> 'f'
      ON CONFLICT (relation) DO UPDATE SET original = excluded.original)",
                     {identifier(table)});
    connection.execute(fmt::format("ALTER TABLE ONLY {} REPLICA IDENTITY FULL", identifier(table)));
  });
  if (done) log::info("set REPLICA IDENTITY FULL on {}", table.to_string());
  return done;
}

std::vector<ChangedIdentity> changed_identities(Connection& connection,
                                                const std::optional<std::string>& publication) {
  if (!has_own_table(connection, "replica_identities")) return {};
  const Result found = connection.query(R"(
    SELECT n.nspname, c.relname, r.original FROM tandem.replica_identities r
    JOIN pg_class c ON c.oid = r.relation JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relreplident = 'f' AND pg_has_role(c.relowner, 'USAGE') AND (n.nspname, c.relname) NOT IN (
      SELECT t.schemaname, t.tablename FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
      WHERE (p.pubupdate OR p.pubdelete) AND p.pubname <> $1 AND $2))",
                                        {publication.value_or(""), publication ? "true" : "false"});
  std::vector<ChangedIdentity> identities;
  for (int row = 0; row < found.rows(); ++row) {
    identities.push_back({{found.text(row, 0), found.text(row, 1)}, found.text(row, 2)});
  }
  return identities;
}

std::string statement_to_remember(const ChangedIdentity& identity) {
  return fmt::format("{}; INSERT INTO tandem.replica_identities VALUES ({}, {}) ON CONFLICT DO NOTHING",
                     identities_definition, literal(identifier(identity.table)), literal(identity.original));
}

bool try_to_restore_identities(Connection& connection) {
  for (const ChangedIdentity& identity : changed_identities(connection, "")) {
    const auto restore = [&] {
      connection.execute(fmt::format("ALTER TABLE ONLY {} REPLICA IDENTITY {}", identifier(identity.table),
                                     clause_for(connection, identity)));
    };
    if (!try_with_locks(connection, LockStrength::strong, restore)) return false;
  }
  return try_with_locks(connection, LockStrength::weak, [&] {
    lock_own_schema(connection);
    if (!has_own_table(connection, "replica_identities")) return;
    connection.execute(R"(
      DELETE FROM tandem.replica_identities
      WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relreplident = 'f'))");
    drop_own_tables_if_unused(connection, {"replica_identities"});
  });
}

void restore_identities(Connection& connection) {
  retry_while_locked("a table whose replica identity must be put back",
                     [&] { return try_to_restore_identities(connection); });
}

}  // namespace tandem::postgres
