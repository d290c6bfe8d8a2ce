#include "engines/postgres/capture/publication.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/client/locks.h"
#include "engines/postgres/client/slot.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/replica_identity.h"
#include "engines/postgres/installed/versions.h"

namespace tandem::postgres {
namespace {

// Earlier minor releases of PostgreSQL could lose the changes of a table that was published while being
// written.
bool publishes_safely_under_writes(int version) {
  const std::map<int, int> first_fixed = {{14, 18}, {15, 13}, {16, 9}, {17, 5}};
  const auto fixed = first_fixed.find(version / 10000);
  return fixed == first_fixed.end() || version % 10000 >= fixed->second;
}

std::string table_list(std::span<const TableName> tables) {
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

bool Publication::takes_all() {
  return connection_.query("SELECT FROM pg_publication WHERE pubname = $1 AND puballtables", {name_}).rows() >
         0;
}

std::vector<SourceTable> Publication::publishable_tables() {
  const Result found = connection_.execute(fmt::format(R"(
    SELECT c.oid, k.index IS NULL FROM pg_class c {} WHERE relkind = 'r' AND relpersistence = 'p' AND c.oid >= 16384
      AND k.is_identity IS NOT TRUE AND (relreplident <> 'f' OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v')))",
                                                       join_key));
  std::vector<SourceTable> tables;
  for (int row = 0; row < found.rows(); ++row) {
    tables.push_back({{.id = static_cast<uint64_t>(found.number(row, 0)),
                       .before_image = found.flag(row, 1) ? BeforeImage::all : BeforeImage::key}});
  }
  return tables;
}

// The publication starts with inserts only, which need no identity. From then on the event triggers give new
// tables an identity. An older transaction may have made a table that they missed, so wait for those. Updates
// and deletes are published only once every table has an identity.
std::map<uint64_t, std::string> Publication::try_to_take_all(const std::stop_token& stop) {
  const std::string created = connection_.execute("SELECT pg_current_xact_id()").text();
  const std::string is_waited_for = R"(
    SELECT FROM (SELECT backend_xid, datname FROM pg_stat_activity UNION ALL SELECT transaction, database FROM pg_prepared_xacts) open(id, database)
    WHERE database = current_database() AND age(id) > age($1::xid8::xid))";
  for (bool has_told = false; connection_.query(is_waited_for, {created}).rows() > 0;
       system_clock().sleep(20ms, stop)) {
    if (!std::exchange(has_told, true)) log::info("waiting for the transactions that are open on the source");
  }
  std::map<uint64_t, std::string> unfit = make_fit(publishable_tables());
  if (unfit.empty()) {
    connection_.execute(
        fmt::format("ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate')", name_));
  }
  return unfit;
}

std::vector<std::string> Publication::create(bool may_take_all, const std::stop_token& stop) {
  if (connection_.query("SELECT FROM pg_publication WHERE pubname = $1 AND pubupdate", {name_}).rows() > 0)
    return {};
  const auto create_anew = [&](std::string_view tables, std::string_view changes) {
    // From 18 on, a full identity must have its generated columns published, or updates fail.
    constexpr int publishes_generated_columns = 180000;
    connection_.execute(fmt::format(
        "DROP PUBLICATION IF EXISTS {0}; CREATE PUBLICATION {0} {1} WITH (publish = '{2}'{3})", name_, tables,
        changes,
        connection_.version() >= publishes_generated_columns ? ", publish_generated_columns = stored" : ""));
  };
  try {
    if (may_take_all) {
      if (!takes_all()) create_anew("FOR ALL TABLES", "insert");
      const std::map<uint64_t, std::string> unfit = try_to_take_all(stop);
      std::vector<std::string> locked;
      for (const auto& [oid, why] : unfit) {
        if (why != locked_reason) break;
        locked.push_back(fmt::format(
            "{}: {}", connection_.query("SELECT $1::oid::regclass", {std::to_string(oid)}).text(), why));
      }
      if (locked.size() == unfit.size()) return locked;
    }
  } catch (const ServerError& error) {
    if (error.sqlstate() != "42501") throw;
  }
  create_anew("", "insert, update, delete, truncate");
  return {};
}

// Narrowing FOR ALL TABLES to a list recreates the publication, and saves the old oid in its comment. The
// tables that were kept report that oid as their `stretch`, since they were logged without a break.
std::map<uint64_t, LoggedTable> Publication::members() {
  const Result found = connection_.query(R"(
    SELECT c.oid, n.nspname, c.relname, stretch, c.relnatts FROM pg_publication p, obj_description(p.oid, 'pg_publication') comment, LATERAL (
      SELECT prrelid, CASE WHEN r.xmin = p.xmin AND comment ~ '^\d+$' THEN comment::oid ELSE r.oid END FROM pg_publication_rel r WHERE prpubid = p.oid
      UNION ALL SELECT oid, p.oid FROM pg_class WHERE puballtables AND relkind = 'r' AND relpersistence = 'p' AND oid >= 16384) member(id, stretch)
    JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = $1)",
                                         {name_});
  std::map<uint64_t, LoggedTable> members;
  for (int row = 0; row < found.rows(); ++row) {
    members[found.number(row, 0)] = {
        {found.text(row, 1), found.text(row, 2)}, found.number(row, 3), found.number(row, 4)};
  }
  return members;
}

Publication::TableSet Publication::lacking_identity(const std::vector<SourceTable>& tables) {
  return table_set(
      connection_.query(fmt::format(R"(
    SELECT c.oid, c.oid::regclass FROM pg_class c {} WHERE c.oid = ANY ($1) AND relreplident <> 'f' AND (c.oid = ANY ($2) OR k.is_identity IS NOT TRUE))",
                                    join_key),
                        {oid_array(tables, [](const SourceTable& table) { return table.schema.id; }),
                         oid_array(tables, oid_if_full)}));
}

// A full identity needs every column in every publication of the table, or of its partitioned parents. A
// column list (from version 15 on) or a generated column (from 18 on) can prevent that. to_jsonb() reads the
// catalog columns that 14 lacks.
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
        !fit_identity(connection_, oid, oid_if_full(table) != 0)) {
      unfit[oid] = locked_reason;
    }
  }
  return unfit;
}

bool Publication::narrow(const std::vector<uint64_t>& tables) {
  return try_with_locks(connection_, LockStrength::weak, [&] {
    connection_.query(
        "SELECT tandem.narrow_publication($1, $2 || ARRAY(SELECT oid FROM pg_class WHERE relnamespace = "
        "'tandem'::regnamespace))",
        {name_, oid_array(tables, std::identity())});
  });
}

CapturedTables Publication::set_tables(const WantedTables& wanted) {
  const std::vector<SourceTable>& tables = wanted.tables;
  std::map<uint64_t, std::string> unfit = make_fit(tables);
  std::set<uint64_t> oids;
  std::set<TableName> own = own_logged_tables();
  for (const SourceTable& table : tables) {
    oids.insert(table.schema.id);
    if (std::ranges::count(wanted.unversioned, table.schema.name) > 0) {
      unfit.emplace(table.schema.id, locked_reason);
    } else if (table.is_versioned) {
      own.insert(version_table(table.schema));
    }
  }
  if (takes_all()) {
    // EXPLAIN ANALYZE makes a table without firing a trigger.
    const std::map<uint64_t, std::string> others = make_fit(publishable_tables());
    const auto is_harmed = [](const auto& table) { return table.second == full_identity_harm; };
    std::vector<uint64_t> kept(oids.begin(), oids.end());
    std::erase_if(kept, [&](uint64_t oid) { return others.contains(oid); });
    if ((wanted.may_take_all && std::ranges::none_of(others, is_harmed)) || !narrow(kept))
      return captured_tables_of(tables, members(), unfit);
    try_to_restore_identities(connection_);
  }
  const std::map<uint64_t, LoggedTable> published = members();
  std::vector<TableName> added;
  for (const SourceTable& table : tables) {
    if (!published.contains(table.schema.id) && !unfit.contains(table.schema.id))
      added.push_back(table.schema.name);
  }
  std::vector<TableName> dropped;
  for (const auto& [oid, member] : published) {
    const bool is_known = member.name.schema == "tandem" || wanted.listed.contains(oid);
    if (own.erase(member.name) == 0 && is_known && !oids.contains(oid)) dropped.push_back(member.name);
  }
  if (added.empty() && dropped.empty() && own.empty()) return captured_tables_of(tables, published, unfit);
  // Tandem's own tables come first: no user row may be logged without its transaction's provenance.
  if (change_members("ADD", std::vector(own.begin(), own.end()))) change_members("ADD", added);
  change_members("DROP", dropped);
  if (!dropped.empty()) try_to_restore_identities(connection_);
  return captured_tables_of(tables, members(), unfit);
}

// In batches, since the server's work grows with the square of the number of tables, and their locks are held
// meanwhile. A name may have passed to another table since it was listed, so each identity is checked again
// under the lock.
bool Publication::change_members(std::string_view verb, std::span<const TableName> tables) {
  constexpr size_t tables_at_a_time = 100;
  const bool must_lock = verb == "ADD" && !publishes_safely_under_writes(connection_.version());
  bool is_done = true;
  for (; !tables.empty(); tables = tables.subspan(std::min(tables.size(), tables_at_a_time))) {
    const std::span some = tables.first(std::min(tables.size(), tables_at_a_time));
    const auto change = [&] {
      if (must_lock)
        connection_.execute(fmt::format("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", table_list(some)));
      connection_.execute(fmt::format("SET LOCAL tandem.in_ddl = on; ALTER PUBLICATION {} {} TABLE {}", name_,
                                      verb, table_list(some)));
      if (verb != "ADD") return;
      connection_.execute(
          fmt::format("SET LOCAL lock_timeout = '200ms'; SELECT tandem.fit_identity(t, false, false) FROM "
                      "unnest(ARRAY[{}]::regclass[]) t",
                      join(some, ", ", [](const TableName& table) { return literal(identifier(table)); })));
    };
    is_done =
        try_with_locks(connection_, must_lock ? LockStrength::strong : LockStrength::weak, change) && is_done;
  }
  return is_done;
}

void Publication::drop() {
  connection_.execute("DROP PUBLICATION IF EXISTS " + name_);
  restore_identities(connection_);
}

}  // namespace tandem::postgres
