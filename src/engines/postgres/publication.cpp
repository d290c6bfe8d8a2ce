#include "engines/postgres/publication.h"

#include <set>

#include "base/log.h"
#include "engines/postgres/own_schema.h"
#include "engines/postgres/slot.h"
#include "engines/postgres/sql.h"

namespace tandem::postgres {
namespace {

// While Tandem waits for a strong lock, the application's statements queue behind it.
constexpr std::string_view strong_lock_timeout = "200ms";
// A weak lock holds up no reads or writes, and after a second the wait makes autovacuum yield.
constexpr std::string_view weak_lock_timeout = "2s";

constexpr const char* identities_definition = R"(
  CREATE TABLE tandem.replica_identities (relation regclass PRIMARY KEY, original text NOT NULL))";

// Returns false, having changed nothing, if a lock was not to be had.
template <typename Work>
bool try_transaction(Connection& connection, std::string_view lock_timeout, Work work) {
  try {
    connection.execute(fmt::format("BEGIN; SET LOCAL lock_timeout = '{}'", lock_timeout));
    work();
    connection.execute("COMMIT");
    return true;
  } catch (const ServerError& error) {
    const bool table_just_went = error.sqlstate() == "42P01";
    if (!error.is_lock_timeout() && !table_just_went) throw;
    connection.execute("ROLLBACK");
    return false;
  }
}

// Earlier releases could lose the changes of a table that was published while being written.
bool publishes_safely_under_writes(int version) {
  const std::map<int, int> first_fixed = {{14, 18}, {15, 13}, {16, 9}, {17, 5}};
  const auto fixed = first_fixed.find(version / 10000);
  return fixed == first_fixed.end() || version % 10000 >= fixed->second;
}

std::string table_list(const std::vector<TableName>& tables) {
  return join(tables, ", ", [](const TableName& table) { return "ONLY " + identifier(table); });
}

std::vector<TableName> names_in(const Result& result) {
  std::vector<TableName> names;
  names.reserve(result.rows());
  for (int row = 0; row < result.rows(); ++row) names.push_back({result.text(row, 0), result.text(row, 1)});
  return names;
}

uint64_t oid_if_full(const SourceTable& table) {
  return table.schema.before_image == BeforeImage::all ? table.schema.id : 0;
}

// Changing a column can rewrite rows without logging them, so it counts as a new revision too.
uint64_t revision_of(const TableSchema& table, int64_t membership_oid) {
  std::string columns;
  for (const Column& column : table.columns) {
    put_string(columns, column.name);
    put_string(columns, column.native_type);
  }
  return checksum(columns, membership_oid);
}

// Selects from tandem.replica_identities `r` the tables that no publication but `$1` needs it for.
constexpr std::string_view from_unneeded_identities = R"(
  FROM tandem.replica_identities r JOIN pg_class c ON c.oid = r.relation JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relreplident = 'f' AND pg_has_role(c.relowner, 'USAGE') AND (n.nspname, c.relname) NOT IN (
    SELECT t.schemaname, t.tablename FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
    WHERE (p.pubupdate OR p.pubdelete) AND p.pubname <> $1))";

}  // namespace

Publication::Publication(Connection& connection, const CaptureSetup& setup)
    : connection_(connection), setup_(setup), name_(object_name(setup.id)) {}

bool Publication::exists() {
  return connection_.query("SELECT FROM pg_publication WHERE pubname = $1", {name_}).rows() > 0;
}

void Publication::verify() {
  const Result found = connection_.query(
      "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_publication WHERE pubname = $1", {name_});
  if (found.rows() > 0 && found.flag()) return;
  throw operator_error(fmt::format("publication {} was {}, so changes may have been missed", name_,
                                   found.rows() == 0 ? "dropped" : "altered"),
                       restart_capture_advice(setup_));
}

void Publication::create() {
  if (exists()) return;
  // From 18 on, a full identity must have its generated columns published, or updates fail.
  constexpr int publishes_generated_columns = 180000;
  connection_.execute(fmt::format(
      "CREATE PUBLICATION {}{}", name_,
      connection_.version() >= publishes_generated_columns ? " WITH (publish_generated_columns = stored)" : ""));
}

std::map<uint64_t, Publication::Member> Publication::members() {
  const Result found = connection_.query(R"(
    SELECT c.oid, n.nspname, c.relname, r.oid FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = $1)", {name_});
  std::map<uint64_t, Member> members;
  for (int row = 0; row < found.rows(); ++row) {
    members[found.number(row, 0)] = {{found.text(row, 1), found.text(row, 2)}, found.number(row, 3)};
  }
  return members;
}

std::vector<TableName> Publication::lacking_identity(const std::vector<SourceTable>& tables) {
  return names_in(connection_.query(R"(
    SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = ANY ($1) AND c.relreplident <> 'f' ORDER BY 1, 2)", {oid_array(tables, oid_if_full)}));
}

// A full identity needs every column in every publication of the table. A column list, from 15 on, or a
// generated column, from 18 on, can stand in the way. Rows go through JSON for columns that 14 lacks.
void Publication::require_harmless(const std::vector<SourceTable>& tables) {
  const std::vector<std::string> names = connection_.query(R"(
    WITH others AS (SELECT * FROM pg_publication p WHERE (pubupdate OR pubdelete) AND pubname <> $2)
    SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = ANY ($1) AND (
      EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND NOT a.attisdropped AND a.attgenerated = 'v')
      OR c.relreplident <> 'f' AND (
        EXISTS (SELECT FROM pg_publication_rel r JOIN others p ON p.oid = r.prpubid
                WHERE r.prrelid = c.oid AND to_jsonb(r) ->> 'prattrs' IS NOT NULL)
        OR EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND NOT a.attisdropped AND a.attgenerated = 's')
           AND (n.nspname, c.relname) IN (SELECT schemaname, tablename FROM pg_publication_tables
                                          JOIN others p USING (pubname) WHERE to_jsonb(p) ->> 'pubgencols' = 'n')))
    ORDER BY 1)", {oid_array(tables, oid_if_full), name_}).first_column();
  if (names.empty()) return;
  throw operator_error(
      fmt::format("publishing {} needs REPLICA IDENTITY FULL, which would make the application's updates fail "
                  "because of a virtual generated column, or a publication that leaves columns out", name_some(names)),
      R"(give each a primary key and use before_image = "key", or exclude it)");
}

std::optional<std::vector<CapturedTable>> Publication::set_tables(const std::vector<SourceTable>& tables) {
  require_harmless(tables);
  for (const TableName& table : lacking_identity(tables)) {
    if (!give_full_identity(table)) return std::nullopt;
  }

  std::map<uint64_t, Member> published = members();
  std::vector<TableName> added;
  std::set<uint64_t> wanted;
  for (const SourceTable& table : tables) {
    wanted.insert(table.schema.id);
    if (!published.contains(table.schema.id)) added.push_back(table.schema.name);
  }
  std::vector<TableName> dropped;
  for (const auto& [oid, member] : published) {
    if (!wanted.contains(oid)) dropped.push_back(member.name);
  }
  if (!added.empty() || !dropped.empty()) {
    if (!change_members(added, dropped)) return std::nullopt;
    published = members();
  }
  if (!dropped.empty()) restore_identities();

  std::vector<CapturedTable> captured;
  for (const SourceTable& table : tables) {
    const auto member = published.find(table.schema.id);
    if (member == published.end()) continue;  // dropped a moment ago
    captured.push_back({.schema = table.schema,
                        .aliases = table.aliases,
                        .revision = revision_of(table.schema, member->second.membership_oid)});
  }
  return captured;
}

bool Publication::change_members(const std::vector<TableName>& added, const std::vector<TableName>& dropped) {
  const bool must_lock = !added.empty() && !publishes_safely_under_writes(connection_.version());
  return try_transaction(connection_, must_lock ? strong_lock_timeout : weak_lock_timeout, [&] {
    if (must_lock) connection_.execute(fmt::format("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", table_list(added)));
    if (!dropped.empty()) {
      connection_.execute(fmt::format("ALTER PUBLICATION {} DROP TABLE {}", name_, table_list(dropped)));
    }
    if (!added.empty()) connection_.execute(fmt::format("ALTER PUBLICATION {} ADD TABLE {}", name_, table_list(added)));
  });
}

bool Publication::give_full_identity(const TableName& table) {
  const bool done = try_transaction(connection_, strong_lock_timeout, [&] {
    install_own_tables(connection_, "replica_identities", identities_definition);
    connection_.query(R"(
      INSERT INTO tandem.replica_identities
      SELECT c.oid, CASE c.relreplident WHEN 'n' THEN 'nothing' ELSE coalesce((
        SELECT 'index ' || x.relname FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
        WHERE i.indrelid = c.oid AND i.indisreplident), 'default') END
      FROM pg_class c WHERE c.oid = $1::regclass
      ON CONFLICT (relation) DO UPDATE SET original = excluded.original)", {identifier(table)});
    connection_.execute(fmt::format("ALTER TABLE ONLY {} REPLICA IDENTITY FULL", identifier(table)));
  });
  if (done) log::info("set REPLICA IDENTITY FULL on {}", table.to_string());
  return done;
}

std::vector<TableName> Publication::changed_identities() {
  if (!has_own_table(connection_, "replica_identities")) return {};
  return names_in(connection_.query(fmt::format("SELECT n.nspname, c.relname {}", from_unneeded_identities), {name_}));
}

bool Publication::restore_identities() {
  if (!has_own_table(connection_, "replica_identities")) return true;
  const Result originals = connection_.query(fmt::format(R"(
    SELECT n.nspname, c.relname, CASE r.original WHEN 'nothing' THEN 'NOTHING' ELSE coalesce((
      SELECT 'USING INDEX ' || quote_ident(x.relname) FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
      WHERE i.indrelid = c.oid AND 'index ' || x.relname = r.original), 'DEFAULT') END {})",
                                                         from_unneeded_identities), {""});
  for (int row = 0; row < originals.rows(); ++row) {
    const std::string table = identifier(TableName{originals.text(row, 0), originals.text(row, 1)});
    const auto restore = [&] {
      connection_.execute(fmt::format("ALTER TABLE ONLY {} REPLICA IDENTITY {}", table, originals.text(row, 2)));
    };
    if (!try_transaction(connection_, strong_lock_timeout, restore)) return false;
  }
  return try_transaction(connection_, weak_lock_timeout, [&] {
    lock_own_schema(connection_);
    connection_.execute(R"(
      DELETE FROM tandem.replica_identities
      WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relreplident = 'f'))");
    drop_own_tables_if_unused(connection_, {"replica_identities"});
  });
}

void Publication::drop() {
  connection_.execute("DROP PUBLICATION IF EXISTS " + name_);
  constexpr int attempts = 20;
  for (int attempt = 1; !restore_identities(); ++attempt) {
    if (attempt == attempts) {
      throw transient_error("a table whose replica identity must be put back stays locked",
                            "run the command again when the long transaction on the source has ended");
    }
    system_clock().sleep(500ms, {});
  }
}

}  // namespace tandem::postgres
