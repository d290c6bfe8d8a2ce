// A note is a series of passages (see definitions.h), each led by a letter. '#' starts an alteration, whose
// old and new definitions follow as '<' and '>'. 'W' is a table rewrite, 'C' a new table with the captures
// that log all its rows, and 'S' a sequence update. 'L' says that the audit found the change late, so rows in
// the new shape may come earlier in the log.
#include "engines/postgres/installed/schema_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "engines/postgres/catalog/definitions.h"
#include "engines/postgres/client/locks.h"
#include "engines/postgres/client/slot.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/own_schema.h"
#include "engines/postgres/installed/schema_audit.h"
#include "engines/postgres/installed/schema_triggers.h"
#include "engines/postgres/installed/shared_tables.h"

namespace tandem::postgres {
namespace {

// Each sequence that is read stays locked until the commit, and the server has room for only some thousand
// locks.
constexpr size_t sequences_at_a_time = 500;

std::string oid_of(const Definition& sequence) { return sequence.id.substr(1); }

// Whether the column's old and new types cast alike on every server, so that the target can convert its own
// rows.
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

// Whether a rewrite gave rows values that the target cannot compute itself. `rewrite` is a 'W' passage's
// facts.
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
      .execute(
          "SELECT count(*) = 3 FROM pg_event_trigger WHERE evtname ~ '^_tandem_(rewrite|drop|end)$' AND "
          "evtenabled = 'A'")
      .flag();
}

// Unsafe triggers run functions that Tandem's role can replace with the rights of the triggers' owner.
bool SchemaLog::has_unsafe_triggers() {
  return connection_
             .execute(
                 "SELECT FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid WHERE evtname ~ '^_tandem_' "
                 "AND prosrc !~ '_tandem_after_ddl'")
             .rows() > 0;
}

// Managed services let their administrators create event triggers without being superusers.
bool SchemaLog::may_create_event_triggers() {
  return connection_
      .execute(R"(
    SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND rolsuper
                   OR rolname IN ('rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin', 'neon_superuser') AND pg_has_role(oid, 'USAGE')))")
      .flag();
}

// The comment on `function` holds a checksum of the SQL that installed it.
void SchemaLog::install_if_outdated(const std::string& function, const std::string& sql) {
  const std::string version = fmt::format("{:016x}", checksum(sql));
  const Result installed = connection_.query("SELECT obj_description(to_regproc($1), 'pg_proc')", {function});
  if (installed.text() == version) return;
  connection_.execute(
      fmt::format(R"(SET LOCAL tandem.in_ddl = on; SET LOCAL client_min_messages = error; {}; {};
    COMMENT ON FUNCTION {} IS '{}')",
                  sql, set_own_grants, function, version));
}

// Everything except the event triggers is created as the owner of the schema `tandem`.
void SchemaLog::install(bool with_event_triggers) {
  connection_.execute("BEGIN");
  install_shared_tables(connection_);
  connection_.execute(
      "SELECT set_config('role', pg_get_userbyid(nspowner), true) FROM pg_namespace WHERE nspname = "
      "'tandem'");
  install_if_outdated("tandem.log_note", schema_log_objects() + ";" + trigger_functions());
  connection_.execute("RESET ROLE");
  const bool has_any =
      connection_.execute("SELECT EXISTS (SELECT FROM pg_event_trigger WHERE evtname ~ '^_tandem_')").flag();
  if ((has_any ? has_unsafe_triggers() : with_event_triggers) && may_create_event_triggers()) {
    connection_.execute("SAVEPOINT triggers");
    try {
      connection_.execute(statements_to_create_event_triggers() + set_own_grants);
    } catch (const ServerError& error) {
      if (error.kind() == ErrorKind::transient) throw;
      connection_.execute("ROLLBACK TO triggers");
      log::warning("schema changes will be noticed late, since event triggers cannot be created: {}",
                   error.what());
    }
  }
  connection_.execute("COMMIT");
}

bool SchemaLog::watches_new_tables() {
  return has_event_triggers() &&
         connection_.execute("SELECT FROM pg_event_trigger WHERE evtname = '_tandem_start'").rows() > 0;
}

void SchemaLog::enrol(const CaptureSetup& setup, const std::string& joining) {
  const NewTables& tables = setup.new_tables;
  connection_.query(R"(
    INSERT INTO tandem.captures AS kept VALUES ($1, current_user, nullif($2, ''), nullif($3, ''), nullif($4, ''), $5, $6) ON CONFLICT (name) DO UPDATE
    SET (role, included, left_out, with_old_rows, needs_only_keys, joining) = (current_user, excluded.included, excluded.left_out, excluded.with_old_rows, $5, $6)
    WHERE kept <> excluded)",
                    {object_name(setup.id), tables.included, tables.excluded, tables.with_old_rows,
                     tables.needs_only_keys ? "t" : "f", joining});
}

void SchemaLog::withdraw(const CaptureSetup& setup) {
  if (!has_own_table(connection_, "captures")) return;
  connection_.query("DELETE FROM tandem.captures WHERE name = $1", {object_name(setup.id)});
}

bool SchemaLog::catch_up(bool is_first) {
  if (!has_own_table(connection_, "audited")) return true;
  const bool has_triggers = has_event_triggers();
  return audit_schema(connection_, has_triggers, is_first || has_triggers);
}

std::map<uint64_t, uint64_t> SchemaLog::late_rewrites() {
  const Result found = connection_.execute("SELECT relation, count FROM tandem.rewrites WHERE count > 0");
  std::map<uint64_t, uint64_t> counts;
  for (int row = 0; row < found.rows(); ++row) counts[found.number(row, 0)] = found.number(row, 1);
  return counts;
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
    // ALTER SEQUENCE blocks nextval() until the commit, so the value that is read after it stays current.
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

// The schema's owner may drop the administrator's on_ddl(), and CASCADE drops the event triggers with it.
void remove_schema_log(Connection& connection) {
  if (!has_own_table(connection, "definitions")) return;
  connection.execute(R"(
    DROP FUNCTION IF EXISTS tandem.on_ddl CASCADE;
    DROP FUNCTION IF EXISTS tandem._tandem_before_ddl, tandem._tandem_after_ddl, tandem.words_in, tandem.statement_text, tandem.touched, tandem.unpublish, tandem.watch_table, tandem.log_rows,
      tandem.log_definitions, tandem.log_sequences, tandem.log_note, tandem.differences, tandem.describe, tandem.narrow_publication, tandem.fit_identity;
    DROP TABLE IF EXISTS tandem.definitions, tandem.sequences, tandem.schema_log, tandem.captures, tandem.rewrites, tandem.audited)");
  drop_own_tables_if_unused(connection, {"replica_identities"});
}

std::vector<uint32_t> tables_created_in(std::string_view note) {
  std::vector<uint32_t> tables;
  // 'C' passages come before the first '#'. That part has no user-chosen names, so it cannot contain a '#'.
  for (NoteEntry& entry : read_note_entries(note.substr(0, note.find('#')))) {
    if (entry.letter == 'C') tables.push_back(parse_integer<uint32_t>(entry.facts["table"]).value_or(0));
  }
  return tables;
}

void read_schema_log(const Change& row, std::string_view capture,
                     const std::function<void(const Change&)>& take) {
  if (row.after.empty()) return;
  SchemaChange change;
  bool is_late = false;
  std::vector<NoteEntry> rewrites;
  std::set<std::string> logged_whole;
  const ByteReader note({}, "a schema change in PostgreSQL's log");
  const auto last_alteration = [&]() -> Alteration& {
    if (change.alterations.empty()) note.fail("a definition belongs to no object");
    return change.alterations.back();
  };
  for (NoteEntry& entry : read_note_entries(row.after.back().content())) {
    switch (entry.letter) {
      case 'L': is_late = true; break;
      case 'W': rewrites.push_back(std::move(entry)); break;
      case 'C':
        if (std::ranges::count(split(entry.facts["captures"], ' '), capture) > 0)
          logged_whole.insert(entry.facts["table"]);
        break;
      case '#': change.alterations.emplace_back(); break;
      case '<': last_alteration().before = entry.definition(); break;
      case '>': last_alteration().after = entry.definition(); break;
      default: {
        SequenceUpdate update{entry.definition()};
        update.reached = {parse_integer<int64_t>(update.sequence.fact("value")).value_or(0),
                          update.sequence.fact("is_used") == "true"};
        update.went_back = update.sequence.fact("went_back") == "true";
        std::erase_if(update.sequence.facts, [](const auto& fact) {
          return fact.first != "step" && fact.first != "cycles" && fact.first != "column";
        });
        take(Note(update).change());
      }
    }
  }
  std::set<uint64_t> created;
  for (const auto& [before, after] : change.alterations) {
    if (!before && after && after->kind == ObjectKind::table) created.insert(after->table_id);
  }
  for (Alteration& alteration : std::exchange(change.alterations, {})) {
    auto& [before, after] = alteration;
    if (!before && !after) note.fail("an object has no definition");
    if (before == after) continue;
    if (is_late && alteration.changes_column() && !created.contains(alteration.latest().table_id))
      change.rewritten.insert(alteration.latest().table_id);
    if (after && after->kind == ObjectKind::table && logged_whole.contains(std::to_string(after->table_id))) {
      after->facts[logged_whole_fact] = "yes";
    }
    // Up to 15, a rule can turn a table into a view.
    if (before && after && before->kind != after->kind)
      change.alterations.push_back({.before = std::exchange(before, {})});
    change.alterations.push_back(std::move(alteration));
  }
  for (NoteEntry& rewrite : rewrites) {
    const auto table = parse_integer<uint64_t>(rewrite.facts["table"]);
    if (!table) note.fail("a rewrite names no table");
    if (has_unlogged_rows(rewrite.facts, *table, change)) change.rewritten.insert(*table);
  }
  if (!change.alterations.empty() || !change.rewritten.empty()) take(Note(change).change());
}

}  // namespace tandem::postgres
