// Describing a whole schema is slow. So each owner (see definitions.h) has a *signature*, a hash of the xmin
// of its catalog rows, and only owners with a new signature are described.
//
// Functions such as pg_get_indexdef() ignore the reader's snapshot, so a description counts only if the
// signatures are unchanged after it. Event triggers write definitions too, so the audit writes only under a
// lock that they wait for. No schema change can then commit meanwhile.

#include "engines/postgres/installed/schema_audit.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/log.h"
#include "engines/postgres/catalog/definitions.h"
#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

constexpr size_t owners_at_a_time = 100;

// Renaming a role writes nothing in the database, so the names of roles count too.
constexpr std::string_view signatures = R"(
  WITH relation AS (SELECT oid, xmin, reltype, relkind, reltoastrelid FROM pg_class
                    WHERE relkind IN ('r', 'p', 'f', 'v', 'm', 'S', 'c') AND relpersistence <> 't' AND relnamespace <> 'tandem'::regnamespace
                      AND (oid >= 16384 OR relacl IS NOT NULL)),
  holder AS (SELECT oid AS id, CASE relkind WHEN 'c' THEN reltype ELSE oid END AS owner, xmin FROM relation
             UNION ALL SELECT indexrelid, indrelid, i.xmin FROM pg_index i JOIN relation r ON r.oid = indrelid AND r.oid >= 16384),
  part(object, owner, xmin) AS (
    TABLE holder
    UNION ALL SELECT NULL, owner, x.xmin FROM holder JOIN pg_class x ON x.oid = id AND id <> owner
    UNION ALL SELECT NULL, r.oid, x.xmin FROM relation r JOIN pg_class x ON x.oid = r.reltoastrelid AND x.reloptions IS NOT NULL
    UNION ALL SELECT NULL, owner, a.xmin FROM holder JOIN pg_attribute a ON attrelid = id AND attrelid >= 16384 AND attnum > 0
    UNION ALL SELECT object, owner, p.xmin FROM (
      SELECT oid, conrelid, xmin FROM pg_constraint UNION ALL SELECT NULL, adrelid, xmin FROM pg_attrdef UNION ALL SELECT NULL, inhrelid, xmin FROM pg_inherits
      UNION ALL SELECT oid, tgrelid, xmin FROM pg_trigger UNION ALL SELECT oid, polrelid, xmin FROM pg_policy UNION ALL SELECT oid, ev_class, xmin FROM pg_rewrite
      UNION ALL SELECT oid, stxrelid, xmin FROM pg_statistic_ext UNION ALL SELECT NULL, seqrelid, xmin FROM pg_sequence
      UNION ALL SELECT NULL, ftrelid, xmin FROM pg_foreign_table UNION ALL SELECT NULL, objid, xmin FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjsubid > 0
    ) p(object, id, xmin) JOIN holder USING (id)
    UNION ALL SELECT oid, oid, xmin FROM pg_namespace WHERE nspname !~ '^pg_'
    UNION ALL SELECT oid, oid, xmin FROM pg_proc WHERE (oid >= 16384 OR proacl IS NOT NULL) AND pronamespace <> 'tandem'::regnamespace
    UNION ALL SELECT oid, oid, xmin FROM pg_type WHERE oid >= 16384 AND (typarray <> 0 OR NOT typisdefined)
      AND (typrelid = 0 OR typrelid IN (SELECT oid FROM relation WHERE relkind = 'c'))
    UNION ALL SELECT NULL, enumtypid, xmin FROM pg_enum UNION ALL SELECT oid, contypid, xmin FROM pg_constraint WHERE contypid >= 16384
    UNION ALL SELECT NULL, mapcfg, xmin FROM pg_ts_config_map WHERE mapcfg >= 16384 UNION ALL SELECT NULL, umid, '0' FROM pg_user_mappings
    UNION ALL SELECT NULL, amopfamily, xmin FROM pg_amop WHERE amopfamily >= 16384 UNION ALL SELECT NULL, amprocfamily, xmin FROM pg_amproc WHERE amprocfamily >= 16384
    UNION ALL SELECT oid, oid, xmin FROM ({}) rare WHERE oid >= 16384)
  SELECT owner, sum(mark)::int8 AS signature FROM (
    SELECT owner, hashtext(xmin::text) FROM part
    UNION ALL SELECT owner, hashtext(d.xmin::text) FROM part JOIN pg_description d ON objoid = object AND objoid >= 2200
    UNION ALL SELECT owner, hashtext(rolname) FROM part JOIN pg_shdepend ON objid = object JOIN pg_roles r ON r.oid = refobjid
      WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())) marks(owner, mark) GROUP BY owner)";

std::string signatures_query() {
  return fmt::format(fmt::runtime(signatures),
                     join(rare_catalogs, " UNION ALL ", [](std::string_view catalog) {
                       return fmt::format("SELECT oid, xmin FROM {}", catalog);
                     }));
}

// Finds rewrites that may have changed values: both the table's pg_attribute rows and its file are new.
// TRUNCATE and VACUUM FULL change only the file. Returns a 'W' passage for each, for the schema log.
constexpr std::string_view count_rewrites = R"(
  WITH now AS (SELECT oid, relfilenode, (SELECT sum(hashtext(xmin::text)) FROM pg_attribute WHERE attrelid = oid AND attnum > 0) AS columns
               FROM pg_class WHERE oid = ANY ($1) AND oid >= 16384 AND relkind = 'r'),
  changed AS (SELECT now.*, (relfilenode <> file AND now.columns <> kept.columns) IS TRUE AS is_rewritten FROM now LEFT JOIN tandem.rewrites kept ON relation = oid
              WHERE (relfilenode, now.columns) IS DISTINCT FROM (file, kept.columns)),
  gone AS (DELETE FROM tandem.rewrites WHERE relation = ANY ($1) AND relation NOT IN (SELECT oid FROM now)),
  stored AS (INSERT INTO tandem.rewrites AS kept SELECT oid, relfilenode, columns, is_rewritten::int FROM changed WHERE columns IS NOT NULL
             ON CONFLICT (relation) DO UPDATE SET file = excluded.file, columns = excluded.columns, count = kept.count + excluded.count)
  SELECT string_agg({}, '') FROM changed WHERE is_rewritten)";

struct Suspect {
  int64_t owner = 0;
  // "NULL" if the owner has been dropped.
  std::string signature;
};

std::string owners_of(std::span<const Suspect> suspects) {
  return oid_array(suspects, std::mem_fn(&Suspect::owner));
}

class Audit {
 public:
  Audit(Connection& connection, bool has_event_triggers, bool in_parts)
      : connection_(connection), has_event_triggers_(has_event_triggers), in_parts_(in_parts) {}

  // The owners whose signature has changed. That includes any that a trigger has described since the last
  // audit, since they may have been dropped again without firing one.
  std::vector<Suspect> find_suspects() {
    const Result found = connection_.execute(fmt::format(R"(
      SELECT owner, now.signature FROM ({}) now FULL JOIN (
        SELECT owner, max(signature) FROM (TABLE tandem.audited UNION ALL SELECT owner, NULL FROM tandem.definitions) known GROUP BY owner
      ) kept(owner, signature) USING (owner) WHERE (now.signature = kept.signature) IS NOT TRUE ORDER BY owner)",
                                                         signatures_query()));
    std::vector<Suspect> suspects;
    for (int row = 0; row < found.rows(); ++row) {
      suspects.push_back({found.number(row, 0), found.is_null(row, 1) ? "NULL" : found.text(row, 1)});
    }
    return suspects;
  }

  bool settle(std::span<const Suspect> suspects) {
    try {
      // Shorter than the event trigger's lock_timeout, so that the audit gives way if each waits for the
      // other.
      connection_.execute("BEGIN; SET LOCAL synchronous_commit = local; SET LOCAL lock_timeout = '100ms'");
      const bool is_settled = log_changes(suspects);
      if (is_settled) store(suspects);
      connection_.execute(is_settled ? "COMMIT" : "ROLLBACK");
      return is_settled;
    } catch (const ServerError& error) {
      // An object that is dropped while it is being described causes many kinds of error.
      if (!connection_.in_transaction() || error.sqlstate().empty() || error.sqlstate() == "42501") throw;
      log::debug("the schema cannot be read now: {}", error.what());
      connection_.execute("ROLLBACK");
      return false;
    }
  }

 private:
  bool log_changes(std::span<const Suspect> suspects) {
    const Result changed = connection_.query(R"(
      WITH known AS (SELECT DISTINCT owner FROM tandem.definitions WHERE owner = ANY ($1))
      SELECT owner FROM tandem.differences(ARRAY(TABLE known)) UNION (SELECT unnest($1::oid[]) EXCEPT TABLE known))",
                                             {owners_of(suspects)});
    if (has_event_triggers_ && changed.rows() == 0) return true;
    connection_.execute("LOCK tandem.definitions IN EXCLUSIVE MODE");
    std::string remarks = "L";
    if (!has_event_triggers_) {
      remarks += connection_
                     .query(fmt::format(fmt::runtime(count_rewrites),
                                        as_text('W', "jsonb_build_object('table', oid, 'reasons', 2)")),
                            {owners_of(suspects)})
                     .text();
    }
    const std::vector<std::string> owners = changed.first_column();
    connection_.query("SELECT tandem.log_definitions($1, $2)", {"{" + join(owners, ",") + "}", remarks});
    if (in_parts_ || owners.empty()) return true;
    const std::set<std::string> logged(owners.begin(), owners.end());
    const std::vector<Suspect> again = find_suspects();
    return std::ranges::all_of(suspects, [&](const Suspect& suspect) {
      const auto found = std::ranges::lower_bound(again, suspect.owner, {}, &Suspect::owner);
      const bool is_listed = found != again.end() && found->owner == suspect.owner;
      return !logged.contains(std::to_string(suspect.owner)) ||
             suspect.signature == (is_listed ? found->signature : "NULL");
    });
  }

  void store(std::span<const Suspect> suspects) {
    connection_.query(
        R"(
      WITH seen AS (SELECT * FROM unnest($1::oid[], $2::int8[]) seen(owner, signature)),
      gone AS (DELETE FROM tandem.audited WHERE owner IN (SELECT owner FROM seen WHERE signature IS NULL))
      INSERT INTO tandem.audited SELECT * FROM seen WHERE signature IS NOT NULL ON CONFLICT (owner) DO UPDATE SET signature = excluded.signature)",
        {owners_of(suspects), "{" + join(suspects, ",", std::mem_fn(&Suspect::signature)) + "}"});
  }

  Connection& connection_;
  bool has_event_triggers_;
  bool in_parts_;
};

}  // namespace

std::string signature_without_triggers(Connection& connection) {
  if (connection
          .execute("SELECT EXISTS (SELECT FROM pg_event_trigger WHERE evtname = '_tandem_end' AND evtenabled "
                   "= 'A') OR to_regnamespace('tandem') IS NULL")
          .flag())
    return {};
  return connection.execute(fmt::format("SELECT sum(signature) FROM ({}) owners", signatures_query())).text();
}

bool audit_schema(Connection& connection, bool has_event_triggers, bool in_parts) {
  Audit audit(connection, has_event_triggers, in_parts);
  const std::vector<Suspect> suspects = audit.find_suspects();
  const size_t most = in_parts ? owners_at_a_time : suspects.size();
  bool is_settled = true;
  for (size_t first = 0; first < suspects.size(); first += most) {
    is_settled = audit.settle(std::span(suspects).subspan(first, std::min(most, suspects.size() - first))) &&
                 is_settled;
  }
  return is_settled;
}

}  // namespace tandem::postgres
