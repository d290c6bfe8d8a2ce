#include "engines/postgres/publication.h"

#include <set>

#include "engines/postgres/locks.h"
#include "engines/postgres/replica_identity.h"
#include "engines/postgres/slot.h"
#include "engines/postgres/sql.h"

namespace tandem::postgres {
namespace {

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

}  // namespace

Publication::Publication(Connection& connection, const CaptureSetup& setup)
    : connection_(connection), setup_(setup), name_(object_name(setup.id)) {}

bool Publication::exists() {
  return connection_.query("SELECT FROM pg_publication WHERE pubname = $1", {name_}).rows() > 0;
}

void Publication::verify() {
  const Result found = connection_.query(
      "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_publication WHERE pubname = $1",
      {name_});
  if (found.rows() > 0 && found.flag()) return;
  throw operator_error(fmt::format("publication {} was {}, so changes may have been missed", name_,
                                   found.rows() == 0 ? "dropped" : "altered"),
                       restart_capture_advice(setup_));
}

void Publication::create() {
  if (exists()) return;
  // From 18 on, a full identity must have its generated columns published, or updates fail.
  constexpr int publishes_generated_columns = 180000;
  connection_.execute(fmt::format("CREATE PUBLICATION {}{}", name_,
                                  connection_.version() >= publishes_generated_columns
                                      ? " WITH (publish_generated_columns = stored)"
                                      : ""));
}

std::map<uint64_t, Publication::Member> Publication::members() {
  const Result found = connection_.query(R"(
    SELECT c.oid, n.nspname, c.relname, r.oid FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = $1)",
                                         {name_});
  std::map<uint64_t, Member> members;
  for (int row = 0; row < found.rows(); ++row) {
    members[found.number(row, 0)] = {{found.text(row, 1), found.text(row, 2)}, found.number(row, 3)};
  }
  return members;
}

std::vector<TableName> Publication::lacking_identity(const std::vector<SourceTable>& tables) {
  return names_in(connection_.query(R"(
    SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = ANY ($1) AND c.relreplident <> 'f' ORDER BY 1, 2)",
                                    {oid_array(tables, oid_if_full)}));
}

// A full identity needs every column in every publication of the table. A column list, from 15 on, or a
// generated column, from 18 on, can stand in the way. Rows go through JSON for columns that 14 lacks.
void Publication::require_harmless(const std::vector<SourceTable>& tables) {
  const std::vector<std::string> names = connection_
                                             .query(R"(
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
    ORDER BY 1)",
                                                    {oid_array(tables, oid_if_full), name_})
                                             .first_column();
  if (names.empty()) return;
  throw operator_error(
      fmt::format(
          "publishing {} needs REPLICA IDENTITY FULL, which would make the application's updates fail "
          "because of a virtual generated column, or a publication that leaves columns out",
          name_some(names)),
      R"(give each a primary key and use before_image = "key", or exclude it)");
}

std::optional<std::vector<CapturedTable>> Publication::set_tables(const std::vector<SourceTable>& tables) {
  require_harmless(tables);
  for (const TableName& table : lacking_identity(tables)) {
    if (!give_full_identity(connection_, table)) return std::nullopt;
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
  if (!dropped.empty()) try_to_restore_identities(connection_);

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
  return try_with_locks(connection_, must_lock ? LockStrength::strong : LockStrength::weak, [&] {
    if (must_lock)
      connection_.execute(fmt::format("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", table_list(added)));
    if (!dropped.empty()) {
      connection_.execute(fmt::format("ALTER PUBLICATION {} DROP TABLE {}", name_, table_list(dropped)));
    }
    if (!added.empty())
      connection_.execute(fmt::format("ALTER PUBLICATION {} ADD TABLE {}", name_, table_list(added)));
  });
}

void Publication::drop() {
  connection_.execute("DROP PUBLICATION IF EXISTS " + name_);
  restore_identities(connection_);
}

}  // namespace tandem::postgres
