#include "engines/postgres/schema_log.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "engines/postgres/definitions.h"
#include "engines/postgres/locks.h"
#include "engines/postgres/own_schema.h"
#include "engines/postgres/schema_triggers.h"
#include "engines/postgres/sql.h"

namespace tandem::postgres {
namespace {

// Each sequence that is read stays locked until the commit, and the server has room for some thousand locks.
constexpr size_t sequences_at_a_time = 500;

constexpr std::string_view catalog_fingerprint = R"(
  SELECT concat_ws(' ', count(*), sum(xmin::text::int8)) FROM (
    SELECT xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
    UNION ALL SELECT a.xmin FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid WHERE c.oid >= 16384 AND relpersistence <> 't' AND attnum > 0
    UNION ALL SELECT xmin FROM pg_namespace WHERE nspname !~ '^pg_' UNION ALL SELECT xmin FROM pg_extension
    UNION ALL SELECT xmin FROM pg_proc WHERE oid >= 16384 UNION ALL SELECT xmin FROM pg_type WHERE oid >= 16384 AND typtype IN ('e', 'd')
    UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_constraint WHERE oid >= 16384
    UNION ALL SELECT xmin FROM pg_index WHERE indexrelid >= 16384 UNION ALL SELECT xmin FROM pg_attrdef
    UNION ALL SELECT xmin FROM pg_inherits UNION ALL SELECT xmin FROM pg_trigger UNION ALL SELECT xmin FROM pg_policy
    UNION ALL SELECT xmin FROM pg_rewrite WHERE oid >= 16384 UNION ALL SELECT xmin FROM pg_sequence
    UNION ALL SELECT xmin FROM pg_description WHERE objoid >= 16384) catalogs)";

std::string oid_of(const Definition& sequence) { return sequence.id.substr(1); }

// A cast between these gives the same value on every server, so the target can rewrite its own rows.
bool casts_alike(const Alteration& column) {
  const auto is_plain = [](const Definition& side) {
    const std::string& type = side.fact("type");
    const std::string_view base = std::string_view(type).substr(0, type.find('('));
    return base == "smallint" || base == "integer" || base == "bigint" || base == "numeric" ||
           base == "text" || base == "character varying";
  };
  return column.before &&
         (!column.changes("type_id") || (is_plain(column.earliest()) && is_plain(column.latest())));
}

// `rewrite` is what the event trigger saw of a table.
bool has_unlogged_rows(std::map<std::string, std::string>& rewrite, uint64_t table,
                       const SchemaChange& change) {
  constexpr int for_default = 2;
  constexpr int for_column = 4;
  const int reasons = parse_integer<int>(rewrite["reasons"]).value_or(for_default);
  if ((reasons & for_default) != 0 || ((reasons & for_column) != 0 && rewrite["may_compute"] != "false")) {
    return true;
  }
  return std::ranges::any_of(change.alterations, [&](const Alteration& alteration) {
    return alteration.kind() == ObjectKind::column && alteration.after &&
           alteration.latest().table_id == table && !casts_alike(alteration);
  });
}

}  // namespace

bool SchemaLog::has_event_triggers() {
  return connection_
      .execute("SELECT count(*) = 3 FROM pg_event_trigger WHERE evtname ~ '^_tandem_' AND evtenabled = 'A'")
      .flag();
}

// Managed services let their administrators do it without being superusers.
bool SchemaLog::may_create_event_triggers() {
  return connection_
      .execute(R"(
    SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND rolsuper
                   OR rolname IN ('rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin', 'neon_superuser') AND pg_has_role(oid, 'USAGE')))")
      .flag();
}

void SchemaLog::install(bool with_event_triggers) {
  connection_.execute("BEGIN");
  install_own_tables(connection_, "definitions", schema_log_objects());
  const bool has_any =
      connection_.execute("SELECT EXISTS (SELECT FROM pg_event_trigger WHERE evtname ~ '^_tandem_')").flag();
  if (with_event_triggers && !has_any && may_create_event_triggers()) {
    connection_.execute("SAVEPOINT triggers");
    try {
      connection_.execute(schema_event_triggers());
    } catch (const ServerError& error) {
      if (error.kind() == ErrorKind::transient) throw;
      connection_.execute("ROLLBACK TO triggers");
      log::warning("schema changes will be noticed late, since event triggers cannot be created: {}",
                   error.what());
    }
  }
  connection_.execute("COMMIT");
}

// In one snapshot, so that it fails rather than undo what a statement has logged meanwhile.
bool SchemaLog::catch_up() {
  std::string fingerprint = connection_.execute(std::string(catalog_fingerprint)).text();
  if (fingerprint == fingerprint_) return true;
  try {
    connection_.execute(
        fmt::format(R"(BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL synchronous_commit = local;
      SELECT tandem.log_definitions({} || ARRAY(SELECT DISTINCT owner FROM tandem.definitions), 'L'))",
                    all_owners()));
    const bool is_current =
        connection_.execute("COMMIT; " + std::string(catalog_fingerprint)).text() == fingerprint;
    if (is_current) fingerprint_ = std::move(fingerprint);
    return true;
  } catch (const ServerError& error) {
    // An object that goes while it is being described fails in many ways.
    if (!connection_.in_transaction() || error.sqlstate().empty() || error.sqlstate() == "42501") throw;
    log::debug("the schema cannot be read now: {}", error.what());
    connection_.execute("ROLLBACK");
    return false;
  }
}

std::string SchemaLog::version() {
  return connection_.execute("SELECT concat_ws(' ', count(*), sum(xmin::text::int8)) FROM tandem.definitions")
      .text();
}

// The lock keeps an older reading from being logged after a newer one.
void SchemaLog::note_sequences(const std::vector<Definition>& sequences) {
  for (size_t first = 0; first < sequences.size(); first += sequences_at_a_time) {
    const std::span some =
        std::span(sequences).subspan(first, std::min(sequences_at_a_time, sequences.size() - first));
    connection_.execute(
        fmt::format("SET LOCAL synchronous_commit = local; SELECT "
                    "pg_advisory_xact_lock(x'6d61726b73'::bigint); SELECT tandem.log_sequences('{{{}}}')",
                    join(some, ",", oid_of)));
  }
}

void SchemaLog::interleave(const std::vector<Definition>& sequences, const Interleaving& interleaving) {
  for (const Definition& sequence : sequences) {
    const int64_t step = parse_integer<int64_t>(sequence.fact("step")).value_or(1);
    const int64_t stride = step < 0 ? -interleaving.sites : interleaving.sites;
    if (step != stride && std::abs(step) != 1) continue;
    const std::string name = identifier(sequence.name);
    const auto offset = [&] {
      const int64_t last = connection_.execute("SELECT last_value FROM " + name).number();
      return std::pair(last, ((interleaving.site - last) % stride + stride) % stride);
    };
    // The first statement keeps nextval() out until the commit.
    try_with_locks(connection_, LockStrength::strong, [&] {
      if (step == stride && offset().second == 0) return;
      connection_.execute(fmt::format("ALTER SEQUENCE {} INCREMENT BY {}", name, stride));
      const auto [last, gap] = offset();
      connection_.execute(
          fmt::format("ALTER SEQUENCE {} RESTART WITH {}", name, last + (gap == 0 ? stride : gap)));
      log::info("{} now gives the numbers of site {} of {}", sequence.name.to_string(), interleaving.site,
                interleaving.sites);
    });
  }
}

void remove_schema_log(Connection& connection) {
  if (!has_own_table(connection, "definitions")) return;
  connection.execute(R"(
    DROP EVENT TRIGGER IF EXISTS _tandem_end; DROP FUNCTION IF EXISTS tandem.on_ddl CASCADE;
    DROP FUNCTION tandem.log_definitions, tandem.log_sequences, tandem.log_note;
    DROP TABLE tandem.definitions, tandem.sequences, tandem.schema_log)");
}

void read_schema_log(const Change& row, const std::function<void(const Change&)>& take) {
  if (row.after.empty()) return;
  SchemaChange change;
  bool is_late = false;
  std::vector<Passage> rewrites;
  const ByteReader note({}, "a schema change in PostgreSQL's log");
  const auto last_alteration = [&]() -> Alteration& {
    if (change.alterations.empty()) note.fail("a definition belongs to no object");
    return change.alterations.back();
  };
  for (Passage& passage : read_passages(row.after.back().content())) {
    switch (passage.letter) {
      case 'L': is_late = true; break;
      case 'W': rewrites.push_back(std::move(passage)); break;
      case '#': change.alterations.emplace_back(); break;
      case '<': last_alteration().before = passage.definition(); break;
      case '>': last_alteration().after = passage.definition(); break;
      default: {
        SequenceMark mark{passage.definition()};
        mark.reached = {parse_integer<int64_t>(mark.sequence.fact("value")).value_or(0),
                        mark.sequence.fact("is_used") == "true"};
        mark.went_back = mark.sequence.fact("went_back") == "true";
        std::erase_if(mark.sequence.facts, [](const auto& fact) {
          return fact.first != "step" && fact.first != "cycles" && fact.first != "column";
        });
        take(Note(mark).change());
      }
    }
  }
  for (const Alteration& alteration : change.alterations) {
    if (!alteration.before && !alteration.after) note.fail("an object has no definition");
    if (is_late && alteration.changes_column()) change.rewritten.insert(alteration.latest().table_id);
  }
  for (Passage& rewrite : rewrites) {
    const auto table = parse_integer<uint64_t>(rewrite.facts["table"]);
    if (!table) note.fail("a rewrite names no table");
    if (has_unlogged_rows(rewrite.facts, *table, change)) change.rewritten.insert(*table);
  }
  if (!change.alterations.empty() || !change.rewritten.empty()) take(Note(change).change());
}

}  // namespace tandem::postgres
