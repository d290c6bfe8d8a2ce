#include <algorithm>
#include <array>

#include "engines/postgres/locks.h"
#include "engines/postgres/own_schema.h"
#include "engines/postgres/postgres.h"
#include "engines/postgres/replica_identity.h"
#include "engines/postgres/slot.h"
#include "engines/postgres/sql.h"
#include "engines/postgres/table_writer.h"
#include "engines/postgres/target_check.h"

namespace tandem::postgres {
namespace {

constexpr const char* apply_tables_definition = R"(
  CREATE TABLE tandem.progress (
    apply_id text, slot int, epoch bigint NOT NULL, writes bigint NOT NULL, origin text NOT NULL, position text,
    PRIMARY KEY (apply_id, slot));
  CREATE TABLE tandem.records (
    apply_id text, kind text, key text COLLATE "C", value bytea NOT NULL, PRIMARY KEY (kind, apply_id, key)))";

bool says_object_exists(const ServerError& error) {
  // Relation, other object, function, schema; and a second primary key, which attaching a partition made.
  constexpr std::array codes = {"42P07", "42710", "42723", "42P06"};
  const bool second_key =
      error.sqlstate() == "42P16" && std::string_view(error.what()).starts_with("multiple primary");
  return second_key || std::ranges::find(codes, error.sqlstate()) != codes.end();
}

Statement statement(std::string text, const std::vector<std::string>& parameters = {}) {
  Statement built{.text = std::move(text)};
  for (const std::string& parameter : parameters) built.add_text(parameter);
  return built;
}

class PostgresTarget : public Target {
 public:
  PostgresTarget(const DatabaseUrl& url, std::string apply_id, const std::stop_token& stop)
      : apply_id_(std::move(apply_id)),
        connection_(url, stop),
        is_replica_(connection_.try_to_set("session_replication_role = replica")) {
    // A database that is read-only by default, to keep applications out, is still Tandem's to write.
    connection_.execute("SET default_transaction_read_only = off; SET check_function_bodies = off; " +
                        planner_setting(true, false));
  }

  bool sees(const std::string& source_presence) override {
    return parse_integer<int64_t>(source_presence) &&
           !sql().query("SELECT pg_try_advisory_xact_lock($1)", {source_presence}).flag();
  }

  void check(const std::vector<SourceTable>& tables, Findings& findings) override {
    check_target(sql(), tables, is_replica_, findings);
  }

  void check_roles(const std::vector<std::string>& roles, Findings& findings) override {
    postgres::check_roles(sql(), roles, findings);
  }

  bool has_table(const TableName& table) override { return find_table(sql(), table).has_value(); }

  bool has_rows(const TableName& table) override {
    return sql().execute(fmt::format("SELECT EXISTS (SELECT FROM {})", scanned(table))).flag();
  }

  std::optional<Position> read_position() override {
    if (!has_own_table(sql(), "progress")) return std::nullopt;
    const Result found =
        sql().query("SELECT position FROM tandem.progress WHERE apply_id = $1 AND slot = 0", {apply_id_});
    return found.rows() == 0 ? std::nullopt : Position::parse(found.view(0, 0));
  }

  std::vector<TargetRecord> read_records(const std::string& kind) override {
    if (!has_own_table(sql(), "records")) return {};
    if (sql().in_transaction()) lock_own_schema(sql());
    const Result found =
        sql().query("SELECT apply_id, key, value FROM tandem.records WHERE kind = $1 ORDER BY key", {kind});
    std::vector<TargetRecord> records;
    records.reserve(found.rows());
    for (int row = 0; row < found.rows(); ++row) {
      records.push_back({found.text(row, 0), found.text(row, 1), found.bytes(row, 2)});
    }
    return records;
  }

  std::optional<Position> position_as_backup_of(const std::string& /*capture_id*/) override {
    return std::nullopt;
  }

  std::vector<std::string> installed_objects() override {
    if (!has_own_table(sql(), "progress") ||
        sql().query("SELECT FROM tandem.progress WHERE apply_id = $1", {apply_id_}).rows() == 0) {
      return {};
    }
    std::vector<std::string> objects = {
        "its rows in tandem.progress and tandem.records, and the schema tandem if nothing else uses it"};
    for (const std::string& table : staging_tables()) objects.push_back("staging table " + table);
    return objects;
  }

  size_t most_writers() const override { return std::numeric_limits<size_t>::max(); }

  bool try_lock() override { return try_stage_lock(sql(), apply_id_); }

  int64_t take_over(const std::string& origin, size_t slots) override {
    const auto epoch = static_cast<int64_t>(random_number() >> 1);
    sql().execute("BEGIN");
    install_own_tables(sql(), "progress", apply_tables_definition);
    sql().execute("COMMIT");
    sql().query(R"(
      INSERT INTO tandem.progress
      SELECT $1, slot, $2, 0, $3 FROM (SELECT generate_series(0, $4 - 1) AS slot
                                       UNION SELECT slot FROM tandem.progress WHERE apply_id = $1) slots
      ON CONFLICT (apply_id, slot) DO UPDATE SET epoch = excluded.epoch, origin = excluded.origin)",
                {apply_id_, std::to_string(epoch), origin, std::to_string(slots)});
    return epoch;
  }

  void begin(const WriterPermit& permit) override {
    pipeline_.enqueue(statement("BEGIN"));
    pipeline_.enqueue(
        statement(
            "UPDATE tandem.progress SET writes = writes + 1 WHERE apply_id = $1 AND slot = $2 AND epoch = $3",
            {apply_id_, std::to_string(permit.slot), std::to_string(permit.epoch)}),
        [](const Result& result) {
          if (result.rows_affected() != 1) throw permit_ended_error();
        });
    if (!is_replica_) pipeline_.enqueue(statement("SET CONSTRAINTS ALL DEFERRED"));
  }

  void commit() override {
    // In a failed transaction, COMMIT rolls back without an error.
    const Result result = sql().execute("COMMIT");
    TANDEM_ASSERT(result.command_tag() == "COMMIT");
  }

  void rollback() override {
    try {
      pipeline_.settle();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::rejected) throw;
    }
    if (connection_.in_transaction()) connection_.execute("ROLLBACK");
  }

  void write_position(Position position) override {
    pipeline_.enqueue(statement("UPDATE tandem.progress SET position = $2 WHERE apply_id = $1 AND slot = 0",
                                {apply_id_, position.to_string()}));
  }

  void write_record(const std::string& kind, const std::string& key, const std::string& value) override {
    Statement insert = statement(
        "INSERT INTO tandem.records VALUES ($1, $2, $3, $4) ON CONFLICT (kind, apply_id, key) DO UPDATE SET "
        "value = $4",
        {apply_id_, kind, key});
    insert.add_binary(value);
    pipeline_.enqueue(insert);
    pipeline_.settle();
  }

  void erase_records(const std::string& apply_id, const std::string& kind,
                     const std::string& key_prefix) override {
    pipeline_.enqueue(statement(
        "DELETE FROM tandem.records WHERE apply_id = $1 AND kind = $2 AND key >= $3 AND key < $3 || '~'",
        {apply_id, kind, key_prefix}));
  }

  void end_permits_of(const std::string& apply_id) override {
    pipeline_.enqueue(statement("UPDATE tandem.progress SET epoch = 0 WHERE apply_id = $1", {apply_id}));
  }

  bool run(const SchemaStep& step) override {
    sql().execute(planner_setting(false, true));
    try {
      sql().execute(step.statement + "\n;RESET SESSION AUTHORIZATION");
      return true;
    } catch (const ServerError& error) {
      if (says_object_exists(error)) return false;
      throw;
    }
  }

  void delete_all(const TableName& table) override { sql().execute("DELETE FROM " + scanned(table)); }

  std::string analyze_statement(const TableName& table) const override {
    return "ANALYZE " + identifier(table);
  }

  void remove_capture_objects(const std::string& capture_id) override {
    const Result owned =
        sql().query("SELECT FROM pg_publication WHERE pubname = $1 AND pg_has_role(pubowner, 'USAGE')",
                    {object_name(capture_id)});
    if (owned.rows() > 0) sql().execute("DROP PUBLICATION " + object_name(capture_id));
  }

  TableName staging_name(const TableName& table) const override {
    return {"tandem", fmt::format("{}{:016x}", staging_prefix(), checksum(identifier(table)))};
  }

  void create_staging(const TableSchema& table) override {
    const std::string staging = identifier(staging_name(table.name));
    sql().execute(fmt::format(
        "CREATE TABLE {0} AS SELECT {1} FROM {2} WITH NO DATA; ALTER TABLE {0} REPLICA IDENTITY FULL",
        staging, column_list(table), identifier(table.name)));
    if (table.key.empty()) return;
    sql().execute(fmt::format(
        "ALTER TABLE {} ADD PRIMARY KEY ({})", staging,
        join(table.key, ", ", [&](size_t column) { return identifier(table.columns[column].name); })));
  }

  void insert_from_staging(const TableSchema& table) override {
    sql().execute(fmt::format("INSERT INTO {0} ({1}) OVERRIDING SYSTEM VALUE SELECT {1} FROM {2}",
                              identifier(table.name), column_list(table),
                              identifier(staging_name(table.name))));
  }

  void drop_staging(const TableName& table) override {
    sql().execute("DROP TABLE IF EXISTS " + identifier(staging_name(table)));
  }

  std::unique_ptr<TableWriter> open_table(const TableSchema& source, const TableName& destination,
                                          Use use) override {
    return make_table_writer(pipeline_, bind_table(sql(), source, destination, use, is_replica_));
  }

  void uninstall() override {
    restore_identities(sql());
    if (!has_own_table(sql(), "progress")) return;
    sql().execute("BEGIN");
    for (const std::string& table : staging_tables()) sql().execute("DROP TABLE " + table);
    sql().query("DELETE FROM tandem.records WHERE apply_id = $1", {apply_id_});
    sql().query("DELETE FROM tandem.progress WHERE apply_id = $1", {apply_id_});
    drop_own_tables_if_unused(sql(), {"progress", "records"});
    sql().execute("COMMIT");
  }

 private:
  // The connection, once everything that was queued has been answered.
  Connection& sql() { return pipeline_.settle(); }

  std::string scanned(const TableName& table) {
    const bool partitioned =
        sql()
            .query("SELECT relkind = 'p' FROM pg_class WHERE oid = $1::regclass", {identifier(table)})
            .flag();
    return (partitioned ? "" : "ONLY ") + identifier(table);
  }

  std::string staging_prefix() const { return fmt::format("staging_{:016x}_", checksum(apply_id_)); }

  std::vector<std::string> staging_tables() {
    return sql()
        .query(R"(
      SELECT oid::regclass FROM pg_class
      WHERE relnamespace = 'tandem'::regnamespace AND relkind = 'r' AND starts_with(relname, $1))",
               {staging_prefix()})
        .first_column();
  }

  std::string apply_id_;
  Connection connection_;
  Pipeline pipeline_{connection_};
  bool is_replica_;
};

}  // namespace

std::unique_ptr<Target> open_target(const DatabaseUrl& url, const std::string& apply_id,
                                    const std::stop_token& stop) {
  return std::make_unique<PostgresTarget>(url, apply_id, stop);
}

}  // namespace tandem::postgres
