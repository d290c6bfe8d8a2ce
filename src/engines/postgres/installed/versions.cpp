#include "engines/postgres/installed/versions.h"

#include <fmt/format.h>

#include <set>

#include "base/log.h"
#include "connector/version_sql.h"
#include "engines/postgres/client/locks.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/own_schema.h"
#include "model/version.h"

namespace tandem::postgres {
namespace {

std::string stamp(const TableSchema& table, const Site& site, bool deleted) {
  const std::string key = each_key(table, deleted ? "_tandem_old.{0}" : "_tandem_new.{0}");
  const std::string time = "greatest(excluded._tandem_time, v._tandem_time + 1)";
  return fmt::format(R"(num_nulls({key}) = 0 THEN
    INSERT INTO {versions} AS v VALUES ({key}, extract(epoch FROM clock_timestamp()) * 1000000, {site}, 0, {deleted})
    ON CONFLICT ON CONSTRAINT {name}_pkey DO UPDATE SET {same_key}, _tandem_time = {time},
      _tandem_site = excluded._tandem_site, _tandem_deleted = {deleted},
      _tandem_born = CASE WHEN v._tandem_deleted > {deleted} THEN v._tandem_time ELSE v._tandem_born END;
  END IF;)",
                     fmt::arg("key", key), fmt::arg("versions", identifier(version_table(table))),
                     fmt::arg("name", version_table(table).name), fmt::arg("site", literal(site.name)),
                     fmt::arg("deleted", deleted ? 1 : 0), fmt::arg("time", time),
                     fmt::arg("same_key", each_key(table, "{0} = excluded.{0}")));
}

// An SQL condition: the transaction's tag is not shared, so its writes get no version. The settings hold the
// tag after a '=', which tells an empty tag from none.
std::string stays_local(const Site& site) {
  if (site.shares_every_tag()) return "false";
  std::string shared = "''";
  for (const std::string& tag : site.shared_tags) shared += ", " + literal(tag);
  return fmt::format(
      "substr(coalesce(nullif(current_setting('tandem.tag', true), ''), "
      "current_setting('tandem.session_tag', true)), 2) NOT IN ({})",
      shared);
}

// If the key's columns have been renamed or retyped, the write goes without a version rather than fail.
std::string function_body(const TableSchema& table, const Site& site) {
  return fmt::format(R"(
DECLARE _tandem_old {0}; _tandem_new {0};
BEGIN
  IF {5} THEN RETURN NULL; END IF;
  BEGIN
    IF TG_OP <> 'INSERT' THEN {1} END IF;
    IF TG_OP <> 'DELETE' THEN {2} END IF;
  EXCEPTION WHEN others THEN RETURN NULL;
  END;
  IF (TG_OP = 'DELETE' OR TG_OP = 'UPDATE' AND _tandem_old *<> _tandem_new) AND {3}
  IF TG_OP <> 'DELETE' AND {4}
  RETURN NULL;
END)",
                     identifier(version_table(table)), each_key(table, "_tandem_old.{0} := OLD.{0};", " "),
                     each_key(table, "_tandem_new.{0} := NEW.{0};", " "), stamp(table, site, true),
                     stamp(table, site, false), stays_local(site));
}

}  // namespace

TableName version_table(const TableSchema& table) { return {"tandem", version_schema(table).name.name}; }

bool VersionTriggers::has_right_key(const TableSchema& table) {
  const Result same = connection_.query(
      R"(
    SELECT FROM pg_attribute v JOIN pg_attribute t USING (attname, atttypid, atttypmod, attcollation)
    WHERE v.attrelid = to_regclass($1) AND t.attrelid = to_regclass($2) AND v.attnum BETWEEN 1 AND $3)",
      {identifier(version_table(table)), identifier(table.name), std::to_string(table.key.size())});
  return static_cast<size_t>(same.rows()) == table.key.size();
}

bool VersionTriggers::is_installed(const TableSchema& table, const Site& site) {
  const Result trigger = connection_.query(R"(
    SELECT prosrc FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgrelid = to_regclass($1) AND tgname = $2 AND tgenabled = 'A')",
                                           {identifier(table.name), version_table(table).name});
  return trigger.rows() > 0 && (has_set_site_ || trigger.view(0, 0) == function_body(table, site)) &&
         has_right_key(table);
}

void VersionTriggers::install(const TableSchema& table, const Site& site) {
  const std::string name = version_table(table).name;
  connection_.execute(fmt::format("LOCK TABLE ONLY {} IN SHARE ROW EXCLUSIVE MODE", identifier(table.name)));
  if (!has_right_key(table)) {
    connection_.execute(fmt::format(R"(
      DROP TABLE IF EXISTS tandem.{0};
      CREATE TABLE tandem.{0} AS SELECT {1}, 0::bigint AS _tandem_time, ''::text AS _tandem_site,
        0::bigint AS _tandem_born, 0::bigint AS _tandem_deleted FROM {2} WITH NO DATA;
      ALTER TABLE tandem.{0} ADD CONSTRAINT {0}_pkey PRIMARY KEY ({1});
      CREATE INDEX ON tandem.{0} (_tandem_deleted) WHERE _tandem_deleted = 1)",
                                    name, each_key(table, "{0}"), identifier(table.name)));
  }
  connection_.execute(fmt::format(R"(
    CREATE OR REPLACE FUNCTION tandem.{0}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
      SET search_path = pg_catalog, pg_temp AS {1};
    REVOKE ALL ON FUNCTION tandem.{0}() FROM PUBLIC;
    CREATE OR REPLACE TRIGGER {0} AFTER INSERT OR UPDATE OR DELETE ON {2} FOR EACH ROW
      WHEN (current_setting('{3}', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION tandem.{0}();
    ALTER TABLE {2} ENABLE ALWAYS TRIGGER {0})",
                                  name, literal(function_body(table, site)), identifier(table.name),
                                  applying_setting));
  connection_.execute(set_own_grants);
}

std::vector<TableName> VersionTriggers::keep(const std::vector<TableSchema>& tables, const Site& site) {
  const std::vector<std::string> claimed =
      connection_
          .query("SELECT key FROM tandem.records WHERE kind = 'versions' AND apply_id = $1", {stage_id_})
          .first_column();
  std::set<std::string> unwanted(claimed.begin(), claimed.end());
  std::vector<TableName> locked;
  for (const TableSchema& table : tables) {
    const std::string name = version_table(table).name;
    if (unwanted.erase(name) > 0 && is_installed(table, site)) continue;
    const bool done = try_with_locks(connection_, LockStrength::strong, [&] {
      lock_own_schema(connection_);
      connection_.query("INSERT INTO tandem.records VALUES ($1, 'versions', $2, '') ON CONFLICT DO NOTHING",
                        {stage_id_, name});
      if (!is_installed(table, site)) install(table, site);
    });
    if (!done) locked.push_back(table.name);
  }
  has_set_site_ = has_set_site_ || locked.empty();

  for (const std::string& name : unwanted) {
    connection_.query("DELETE FROM tandem.records WHERE kind = 'versions' AND apply_id = $1 AND key = $2",
                      {stage_id_, name});
  }
  if (!unwanted.empty()) drop_unused();
  return locked;
}

bool VersionTriggers::drop_unused() {
  const auto next_unused = [&] {
    return connection_.query(R"(
      SELECT proname FROM pg_proc WHERE pronamespace = 'tandem'::regnamespace AND starts_with(proname, $1)
        AND proname NOT IN (SELECT key FROM tandem.records WHERE kind = 'versions') LIMIT 1)",
                             {std::string(version_table_prefix)});
  };
  while (next_unused().rows() > 0) {
    const bool done = try_with_locks(connection_, LockStrength::strong, [&] {
      lock_own_schema(connection_);
      for (const std::string& name : next_unused().first_column()) {
        connection_.execute(fmt::format("DROP FUNCTION tandem.{0}() CASCADE; DROP TABLE IF EXISTS tandem.{0}",
                                        identifier(name)));
      }
    });
    if (!done) return false;
  }
  return true;
}

void VersionTriggers::remove() {
  if (!has_own_table(connection_, "records")) return;
  keep({}, {});
  retry_while_locked("a table whose version trigger must be removed", [&] { return drop_unused(); });
}

bool VersionTriggers::has_any() {
  return has_own_table(connection_, "records") &&
         connection_
                 .query("SELECT FROM tandem.records WHERE kind = 'versions' AND apply_id = $1", {stage_id_})
                 .rows() > 0;
}

}  // namespace tandem::postgres
