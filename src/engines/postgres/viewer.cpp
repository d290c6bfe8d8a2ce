#include <fmt/format.h>

#include <set>

#include "base/units.h"
#include "engines/postgres/catalog.h"
#include "engines/postgres/own_schema.h"
#include "engines/postgres/postgres.h"
#include "engines/postgres/sql.h"
#include "engines/postgres/target_table.h"
#include "engines/postgres/values.h"

namespace tandem::postgres {
namespace {

std::string literal_of(const Value& value) {
  if (value.is_null()) return "NULL";
  std::string text;
  append_input(text, value);
  return value.form() == Value::Form::integer ? text : literal(text);
}

std::string key_list(const TableSchema& table) {
  if (table.key.empty()) return column_list(table);
  return join(table.key, ", ", [&](size_t column) { return identifier(table.columns[column].name); });
}

// A row's text quotes its values and leaves NULL empty, so different rows never read alike.
std::string hash_of(const std::string& columns) {
  return fmt::format("encode(sha256(convert_to(ROW({})::text, pg_client_encoding())), 'hex')", columns);
}

std::string bucket_of(const TableSchema& table) {
  return fmt::format("('x' || left({}, 3))::bit(12)::int", hash_of(key_list(table)));
}

// A domain compares as its base type, and an extension's type by the operator in its own schema.
std::string has_one_of(Connection& connection, const TableSchema& table, const std::vector<OwnedRow>& keys) {
  std::vector<std::string> arrays;
  std::vector<std::string> terms;
  for (size_t part = 0; part < table.key.size(); ++part) {
    const std::string& name = table.columns[table.key[part]].name;
    const Result type = connection.query(fmt::format(R"({}
      SELECT format_type(t.oid, -1), coalesce((SELECT min(oprnamespace::regnamespace::text) FROM pg_operator
                                               WHERE oprname = '=' AND oprleft = t.oid AND oprright = t.oid), 'pg_catalog')
      FROM pg_attribute LEFT JOIN domains ON domain = atttypid JOIN pg_type t ON t.oid = coalesce(base, atttypid)
      WHERE attrelid = $1::regclass AND attname = $2)",
                                                     with_domain_bases),
                                         {identifier(table.name), name});
    if (type.rows() == 0) throw operator_error(fmt::format("it has no column \"{}\"", name));
    const auto element = [&](const OwnedRow& key) {
      std::string text;
      append_input(text, key[part]);
      return literal(text);
    };
    arrays.push_back(fmt::format("unnest(ARRAY[{}]::text[])::{} AS _tandem_{}", join(keys, ",", element),
                                 type.text(0, 0), part));
    terms.push_back(fmt::format("{}::{} OPERATOR({}.=) _tandem_{}", identifier(name), type.text(0, 0),
                                type.text(0, 1), part));
  }
  return fmt::format("EXISTS (SELECT FROM (SELECT {}) _tandem_keys WHERE {})", join(arrays, ", "),
                     join(terms, " AND "));
}

std::string condition_for(const TableSchema& table, const RowSelection& rows) {
  std::vector<std::string> terms = {"true"};
  if (rows.from) terms.push_back(fmt::format("{} >= '{}'::int8", key_list(table), *rows.from));
  if (rows.before) {
    terms.push_back(fmt::format("({0} < '{1}'::int8{2})", key_list(table), *rows.before,
                                rows.from ? "" : fmt::format(" OR {} IS NULL", key_list(table))));
  }
  if (!rows.where.empty()) terms.push_back(fmt::format("({}\n)", rows.where));
  if (!rows.buckets.empty()) {
    terms.push_back(
        fmt::format("{} = ANY ('{}')", bucket_of(table), oid_array(rows.buckets, std::identity())));
  }

  return join(terms, " AND ");
}

// The log has 32 bits of a transaction's id, and a snapshot all 64.
Sight sight_of(std::string_view snapshot) {
  const std::vector<std::string_view> parts = split(snapshot, ':');
  const uint64_t next = parse_integer<uint64_t>(parts.at(1)).value_or(0);
  std::set<uint64_t> open;
  for (const std::string_view id : split(snapshot.substr(snapshot.rfind(':') + 1), ',')) {
    if (const auto number = parse_integer<uint64_t>(id)) open.insert(*number);
  }
  const auto sees = [next, open](const TransactionHeader& transaction) {
    const uint64_t id = next + static_cast<int32_t>(static_cast<uint32_t>(transaction.source_id - next));
    return id < next && !open.contains(id);
  };
  return {.sees = sees, .may_miss_committed = true};
}

class PostgresViewer : public Viewer {
 public:
  PostgresViewer(DatabaseUrl url, std::stop_token stop) : url_(std::move(url)), stop_(std::move(stop)) {
    sql();
  }

  std::vector<SourceTable> list_tables() override { return postgres::list_tables(sql()); }

  std::optional<TableSchema> match(const TableSchema& wanted) override {
    const auto oid = find_table(sql(), wanted.name);
    if (!oid) return std::nullopt;
    const Result found = sql().query(
        "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = $1 AND attnum > "
        "0 AND NOT attisdropped",
        {std::to_string(*oid)});
    std::map<std::string, std::string> types;
    for (int row = 0; row < found.rows(); ++row) types[found.text(row, 0)] = found.text(row, 1);
    TableSchema table = wanted;
    table.id = *oid;
    for (Column& column : table.columns) {
      const auto type = types.find(column.name);
      if (type == types.end()) throw operator_error(fmt::format("it has no column \"{}\"", column.name));
      // Anything but bytea would not read as bytes.
      if (column.type == LogicalType::bytes && type->second != column.native_type) {
        throw operator_error(
            fmt::format("its column \"{}\" is {}, not {}", column.name, type->second, column.native_type));
      }
      column.native_type = type->second;
    }
    return table;
  }

  std::string partition_bound(const TableSchema& table) override {
    return sql().query("SELECT pg_get_partition_constraintdef($1)", {std::to_string(table.id)}).text();
  }

  // A table that was never analysed is taken to have short rows.
  uint64_t estimate_rows(const TableSchema& table) override {
    return sql()
        .query(R"(
      SELECT coalesce(max(CASE WHEN reltuples > 0 AND relpages > 0 THEN reltuples / relpages ELSE 100 END
                          * (pg_relation_size(oid) / current_setting('block_size')::int)), 0)::int8
      FROM pg_class WHERE oid = $1)",
               {std::to_string(table.id)})
        .number();
  }

  std::optional<int64_t> key_after(const TableSchema& table, std::optional<int64_t> from,
                                   uint64_t rows) override {
    const Result found = sql().execute(
        fmt::format("SELECT {} FROM ONLY {} WHERE {} ORDER BY 1 OFFSET {} LIMIT 1", key_list(table),
                    identifier(table.name), condition_for(table, {.from = from}), rows));
    return found.rows() == 0 ? std::nullopt : parse_integer<int64_t>(found.view(0, 0));
  }

  bool is_far() override {
    // A server hashes about this much of short rows in that time.
    constexpr uint64_t probe_bytes = mebibyte;
    constexpr Duration hashing_time = 40ms;
    const auto is_slow = [&] {
      const Duration start = system_clock().elapsed();
      sql().execute(fmt::format("SELECT repeat('x', {})", probe_bytes));
      return system_clock().elapsed() - start > hashing_time;
    };
    // A new connection is slow at first.
    is_slow();
    return is_slow();
  }

  void begin() override {
    snapshot_ = sql()
                    .execute(
                        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;  "
                        "SET LOCAL lock_timeout = '10s'; SET LOCAL max_parallel_workers_per_gather = 0; "
                        "SELECT pg_current_snapshot()")
                    .text();
  }

  Sight begin_for_capture(const std::string& /*capture_id*/, bool /*is_running*/) override {
    begin();
    return sight_of(snapshot_);
  }

  // A connection that is lost, or in the middle of a COPY, is made anew.
  void end() override {
    if (!connection_ || !connection_->in_transaction()) return;
    try {
      if (PQtransactionStatus(connection_->handle()) == PQTRANS_ACTIVE) return connection_.reset();
      connection_->execute("ROLLBACK");
    } catch (const Error&) {
      connection_.reset();
    }
  }

  void read(const TableSchema& table, const RowSelection& rows,
            const std::function<void(Row)>& take) override {
    const std::string from = lock_unchanged(table);
    const std::string condition =
        condition_for(table, rows) + (rows.keys.empty() ? "" : " AND " + has_one_of(sql(), table, rows.keys));
    // This way the server takes one statement only.
    sql().query(
        fmt::format("COPY (SELECT {} FROM {} WHERE {}) TO STDOUT", column_list(table), from, condition), {});
    CopyLineDecoder decoder(table);
    for (auto line = sql().receive(1s); !line || !line->empty(); line = sql().receive(1s)) {
      if (line) take(decoder.decode(*line));
    }
  }

  // Sums, since they need no order and, unlike an exclusive or, do not cancel a row against its duplicate.
  std::optional<std::map<int64_t, Fingerprint>> fingerprints(const TableSchema& table,
                                                             const RowSelection& rows) override {
    const std::string from = lock_unchanged(table);
    const Result found = sql().query(
        fmt::format(R"(
      SELECT bucket, count(*), concat_ws(' ', sum(('x' || left(hash, 15))::bit(60)::int8), sum(('x' || right(hash, 15))::bit(60)::int8))
      FROM (SELECT {} AS bucket, {} AS hash FROM {} WHERE {} OFFSET 0) hashed GROUP BY 1)",
                    bucket_of(table), hash_of(column_list(table)), from, condition_for(table, rows)),
        {});
    std::map<int64_t, Fingerprint> buckets;
    for (int row = 0; row < found.rows(); ++row) {
      buckets[found.number(row, 0)] = {static_cast<uint64_t>(found.number(row, 1)), found.text(row, 2)};
    }
    return buckets;
  }

  std::optional<Position> position_of_apply(const std::string& apply_id) override {
    if (!has_own_table(sql(), "progress")) return std::nullopt;
    const Result found =
        sql().query("SELECT position FROM tandem.progress WHERE apply_id = $1 AND slot = 0", {apply_id});
    return found.rows() == 0 ? std::nullopt : Position::parse(found.view(0, 0));
  }

  std::string script_opening() const override {
    return "BEGIN;\nSET LOCAL session_replication_role = replica; SET LOCAL search_path = ''; SET LOCAL "
           "intervalstyle = postgres;\n"
           "SET LOCAL lc_monetary = 'C'; SET LOCAL standard_conforming_strings = on;";
  }

  std::string statement_for(const TableSchema& table, Row before, Row after) const override {
    const std::string name =
        (before.empty() || partitioned_.contains(table.name) ? "" : "ONLY ") + identifier(table.name);
    const auto has_value = [&](size_t column, const Value& value) {
      const std::string found = identifier(table.columns[column].name);
      if (value.is_null()) return found + " IS NULL";
      if (!table.key.empty() && !table.key_is_substitute) {
        return fmt::format("{} = {}", found, literal_of(value));
      }
      return fmt::format("{}::text = CAST({} AS {})::text", found, literal_of(value),
                         table.columns[column].native_type);
    };
    const auto only_one = [&](const std::string& condition) {
      return fmt::format("(tableoid, ctid) = (SELECT tableoid, ctid FROM {} WHERE {} LIMIT 1)", name,
                         condition);
    };
    return write_statement({name, " OVERRIDING SYSTEM VALUE", literal_of, has_value, only_one}, table, before,
                           after);
  }

 private:
  Connection& sql() {
    if (!connection_) connection_ = std::make_unique<Connection>(url_, stop_);
    return *connection_;
  }

  // A table that was rewritten after the view began would read as empty. Returns what to select from.
  std::string lock_unchanged(const TableSchema& table) {
    const std::string name = identifier(table.name);
    const Result found = sql().execute(fmt::format(R"(
      SELECT FROM {} LIMIT 0;
      SELECT relkind = 'p', NOT EXISTS (
        SELECT FROM pg_class part WHERE part.oid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid))
          AND part.relfilenode <> pg_relation_filenode(part.oid))
      FROM pg_class c WHERE c.oid = {}::regclass)",
                                                   name, literal(name)));
    if (found.rows() == 0 || !found.flag(0, 1)) {
      throw transient_error(
          fmt::format("{} was truncated or rewritten while it was read", table.name.to_string()));
    }
    if (found.flag(0, 0)) partitioned_.insert(table.name);
    return found.flag(0, 0) ? name : "ONLY " + name;
  }

  DatabaseUrl url_;
  std::stop_token stop_;
  std::unique_ptr<Connection> connection_;
  std::string snapshot_;
  std::set<TableName> partitioned_;
};

}  // namespace

std::unique_ptr<Viewer> open_viewer(const DatabaseUrl& url, const std::stop_token& stop) {
  return std::make_unique<PostgresViewer>(url, stop);
}

}  // namespace tandem::postgres
