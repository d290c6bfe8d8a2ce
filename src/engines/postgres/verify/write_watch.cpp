// A table counts as unwritten while it has a row in tandem.watched_ID; a statement trigger deletes the row on
// any write but an apply's. The row's `mark` is a signature of the trigger, the table's file and its columns,
// which reveals a disabled trigger or a rewrite. watched_ID is unlogged, so a crash only makes every table
// count as written.

#include "engines/postgres/verify/write_watch.h"

#include <fmt/format.h>

#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/client/locks.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/own_schema.h"
#include "engines/postgres/installed/versions.h"

namespace tandem::postgres {
namespace {

constexpr std::string_view watch_objects = R"(
  CREATE UNLOGGED TABLE tandem.{0} (relation oid PRIMARY KEY, mark text NOT NULL, is_confirmed boolean NOT NULL);
  CREATE FUNCTION tandem.{0}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$ BEGIN
    DELETE FROM tandem.{0} WHERE relation = TG_RELID;
    RETURN NULL;
  END $$;
  REVOKE ALL ON FUNCTION tandem.{0} FROM PUBLIC)";

class PostgresWriteWatch : public WriteWatch {
 public:
  PostgresWriteWatch(const DatabaseUrl& url, const std::string& apply_id, const std::stop_token& stop)
      : connection_(url, stop),
        name_(fmt::format("watched_{:012x}", checksum(apply_id) >> 16)),
        signatures_query_(fmt::format(
            "SELECT tgrelid, concat_ws(' ', g.oid, g.xmin, relfilenode, (SELECT sum(hashtext(a.xmin::text)) "
            "FROM pg_attribute a WHERE attrelid = tgrelid)) FROM pg_trigger g JOIN pg_class c ON c.oid = "
            "tgrelid WHERE tgname = '_tandem_{}' AND tgenabled = 'A'",
            name_)) {
    connection_.execute(
        "SET default_transaction_read_only = off; SET synchronous_commit = off; SET tandem.in_ddl = on");
  }

  void start(const std::set<TableName>& tables) override {
    connection_.execute("BEGIN");
    install_own_tables(connection_, name_, fmt::format(fmt::runtime(watch_objects), name_));
    connection_.execute("COMMIT");
    const Result lacking = connection_.execute(fmt::format(
        R"(
      WITH RECURSIVE family(id) AS (SELECT to_regclass(name)::oid FROM unnest(ARRAY[{}]::text[]) name UNION SELECT inhparent FROM family JOIN pg_inherits ON inhrelid = id)
      SELECT id::regclass FROM family JOIN pg_class ON oid = id WHERE pg_has_role(relowner, 'USAGE') AND id NOT IN (SELECT tgrelid FROM ({}) marks))",
        join(tables, ", ", [](const TableName& table) { return literal(identifier(table)); }),
        signatures_query_));
    for (const std::string& table : lacking.first_column()) {
      try_with_locks(connection_, LockStrength::weak, [&] {
        connection_.execute(fmt::format(R"(
          CREATE OR REPLACE TRIGGER _tandem_{0} BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON {1}
            WHEN (current_setting('{2}', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION tandem.{0}();
          ALTER TABLE ONLY {1} ENABLE ALWAYS TRIGGER _tandem_{0})",
                                        name_, table, applying_setting));
      });
    }
    // An open transaction that has already written would not fire the trigger again, so the SHARE lock waits
    // for it.
    connection_.execute(
        fmt::format("DELETE FROM tandem.{0} WHERE (relation, mark) NOT IN ({1})", name_, signatures_query_));
    for (const std::string& table :
         connection_
             .execute(fmt::format("SELECT tgrelid::regclass FROM ({1}) m WHERE tgrelid NOT IN (SELECT "
                                  "relation FROM tandem.{0})",
                                  name_, signatures_query_))
             .first_column()) {
      try_with_locks(connection_, LockStrength::weak, [&] {
        connection_.execute(
            fmt::format("LOCK ONLY {2} IN SHARE MODE; INSERT INTO tandem.{0} SELECT *, false FROM ({1}) m "
                        "WHERE tgrelid = {3}::regclass",
                        name_, signatures_query_, table, literal(table)));
      });
    }
  }

  void confirm() override {
    connection_.execute(
        fmt::format("UPDATE tandem.{} SET is_confirmed = true WHERE NOT is_confirmed", name_));
  }

  // A write to a parent fires only the parent's statement triggers.
  std::set<TableName> unwritten() override {
    if (!has_own_table(connection_, name_)) return {};
    const Result found = connection_.execute(fmt::format(R"(
      WITH RECURSIVE clean AS (SELECT relation FROM tandem.{} WHERE is_confirmed AND (relation, mark) IN ({})),
      below_written(id) AS (SELECT inhrelid FROM pg_inherits WHERE inhparent NOT IN (TABLE clean) UNION SELECT inhrelid FROM below_written JOIN pg_inherits ON inhparent = id)
      SELECT nspname, relname FROM clean JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace WHERE relation NOT IN (TABLE below_written))",
                                                         name_, signatures_query_));
    const std::vector<TableName> names = names_in(found);
    return {names.begin(), names.end()};
  }

  // Table by table, since a transaction can hold only some thousand locks.
  void remove() override {
    if (!has_own_table(connection_, name_)) return;
    for (const std::string& table :
         connection_.query("SELECT tgrelid::regclass FROM pg_trigger WHERE tgname = $1", {"_tandem_" + name_})
             .first_column()) {
      retry_while_locked(table, [&] {
        return try_with_locks(connection_, LockStrength::strong, [&] {
          connection_.execute(fmt::format("DROP TRIGGER _tandem_{} ON {}", name_, table));
        });
      });
    }
    connection_.execute(fmt::format(
        "SET synchronous_commit = DEFAULT; DROP FUNCTION tandem.{0}; DROP TABLE tandem.{0}", name_));
  }

 private:
  Connection connection_;
  std::string name_;
  // A query for each watched table and its signature.
  std::string signatures_query_;
};

}  // namespace

std::unique_ptr<WriteWatch> open_write_watch(const DatabaseUrl& url, const std::string& apply_id,
                                             const std::stop_token& stop) {
  return std::make_unique<PostgresWriteWatch>(url, apply_id, stop);
}

}  // namespace tandem::postgres
