#include "engines/postgres/publication.h"

#include <algorithm>
#include <set>

#include "engines/postgres/locks.h"
#include "engines/postgres/replica_identity.h"
#include "engines/postgres/shared_tables.h"
#include "engines/postgres/slot.h"
#include "engines/postgres/sql.h"
#include "engines/postgres/versions.h"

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

Publication::TableSet table_set(const Result& result) {
  Publication::TableSet tables;
  for (int row = 0; row < result.rows(); ++row) tables[result.number(row, 0)] = result.text(row, 1);
  return tables;
}

uint64_t oid_if_full(const SourceTable& table) {
  return table.schema.before_image == BeforeImage::key ? 0 : table.schema.id;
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
  connection_.execute("BEGIN");
  install_shared_tables(connection_);
  connection_.execute(fmt::format("CREATE PUBLICATION {}{}; COMMIT", name_,
                                  connection_.version() >= publishes_generated_columns
                                      ? " WITH (publish_generated_columns = stored)"
                                      : ""));
}

std::map<uint64_t, LoggedTable> Publication::members() {
  const Result found = connection_.query(R"(
    SELECT c.oid, n.nspname, c.relname, r.oid, c.relnatts
    FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = $1)",
                                         {name_});
  std::map<uint64_t, LoggedTable> members;
  for (int row = 0; row < found.rows(); ++row) {
    members[found.number(row, 0)] = {
        {found.text(row, 1), found.text(row, 2)}, found.number(row, 3), found.number(row, 4)};
  }
  return members;
}

Publication::TableSet Publication::lacking_identity(const std::vector<SourceTable>& tables) {
  return table_set(connection_.query(
      "SELECT oid, oid::regclass FROM pg_class WHERE oid = ANY ($1) AND relreplident <> 'f'",
      {oid_array(tables, oid_if_full)}));
}

// A full identity needs every column in every publication of the table, or of a table that it is a
// partition of. A column list, from 15 on, or a generated column, from 18 on, can stand in the way. Rows
// go through JSON for the columns that 14 lacks.
Publication::TableSet Publication::harmed_by_identity(const std::vector<SourceTable>& tables) {
  return table_set(connection_.query(R"(
    WITH others AS (SELECT * FROM pg_publication p WHERE (pubupdate OR pubdelete) AND pubname <> $2)
    SELECT c.oid, c.oid::regclass FROM pg_class c
    CROSS JOIN LATERAL (SELECT c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)) AS oids) family
    WHERE c.oid = ANY ($1) AND (
      EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND NOT a.attisdropped AND a.attgenerated = 'v')
      OR c.relreplident <> 'f' AND (
        EXISTS (SELECT FROM pg_publication_rel r JOIN others p ON p.oid = r.prpubid
                WHERE r.prrelid = ANY (family.oids) AND to_jsonb(r) ->> 'prattrs' IS NOT NULL)
        OR EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND NOT a.attisdropped AND a.attgenerated = 's')
           AND EXISTS (SELECT FROM others p, pg_get_publication_tables(p.pubname) t
                       WHERE t.relid = ANY (family.oids) AND to_jsonb(p) ->> 'pubgencols' = 'n'))))",
                                     {oid_array(tables, oid_if_full), name_}));
}

std::map<uint64_t, std::string> Publication::make_fit(const std::vector<SourceTable>& tables) {
  std::map<uint64_t, std::string> unfit = tables_out_of_reach(connection_, tables);
  for (const auto& [oid, name] : harmed_by_identity(tables)) unfit[oid] = full_identity_harm;
  const TableSet lacking = lacking_identity(tables);
  for (const SourceTable& table : tables) {
    const uint64_t oid = table.schema.id;
    if (lacking.contains(oid) && !unfit.contains(oid) &&
        !give_full_identity(connection_, table.schema.name)) {
      unfit[oid] = locked_reason;
    }
  }
  return unfit;
}

Following Publication::set_tables(const std::vector<SourceTable>& tables,
                                  const std::vector<TableName>& unversioned) {
  std::map<uint64_t, std::string> unfit = make_fit(tables);
  std::map<uint64_t, LoggedTable> published = members();
  std::vector<TableName> added;
  std::set<uint64_t> wanted;
  std::set<TableName> own = own_logged_tables();
  for (const SourceTable& table : tables) {
    wanted.insert(table.schema.id);
    if (std::ranges::count(unversioned, table.schema.name) > 0) {
      unfit.emplace(table.schema.id, locked_reason);
    } else if (table.is_versioned) {
      own.insert(version_table(table.schema));
    }
    if (!published.contains(table.schema.id) && !unfit.contains(table.schema.id)) {
      added.push_back(table.schema.name);
    }
  }
  std::vector<TableName> dropped;
  for (const auto& [oid, member] : published) {
    if (!wanted.contains(oid) && own.erase(member.name) == 0) dropped.push_back(member.name);
  }
  added.insert(added.end(), own.begin(), own.end());
  if ((!added.empty() || !dropped.empty()) && change_members(added, dropped)) {
    published = members();
    if (!dropped.empty()) try_to_restore_identities(connection_);
  }

  return following_of(tables, published, unfit);
}

bool Publication::change_members(const std::vector<TableName>& added, const std::vector<TableName>& dropped) {
  const bool must_lock = !added.empty() && !publishes_safely_under_writes(connection_.version());
  return try_with_locks(connection_, must_lock ? LockStrength::strong : LockStrength::weak, [&] {
    if (must_lock) {
      connection_.execute(fmt::format("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", table_list(added)));
    }
    if (!dropped.empty()) {
      connection_.execute(fmt::format("ALTER PUBLICATION {} DROP TABLE {}", name_, table_list(dropped)));
    }
    if (!added.empty()) {
      connection_.execute(fmt::format("ALTER PUBLICATION {} ADD TABLE {}", name_, table_list(added)));
    }
  });
}

void Publication::drop() {
  connection_.execute("DROP PUBLICATION IF EXISTS " + name_);
  restore_identities(connection_);
}

}  // namespace tandem::postgres
