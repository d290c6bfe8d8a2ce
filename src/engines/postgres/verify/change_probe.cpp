#include "engines/postgres/verify/change_probe.h"

#include <fmt/format.h>

#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/catalog/selection.h"
#include "engines/postgres/catalog/subscriptions.h"
#include "engines/postgres/client/slot.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/verify/log_probe.h"

namespace tandem::postgres {
namespace {

// A probe reads the table's end, where inserts and moved rows go, and some runs of blocks at random.
constexpr uint64_t last_blocks = 128;
constexpr uint64_t random_runs = 8;
constexpr uint64_t run_blocks = 16;

std::string in_blocks(uint64_t first, uint64_t end) {
  return fmt::format("ctid >= '({},0)' AND ctid < '({},0)'", first, end);
}

class PostgresChangeProbe : public ChangeProbe {
 public:
  explicit PostgresChangeProbe(Session& session) : session_(session) {}

  std::vector<Column> unique_terms(const TableSchema& table) override {
    const Result found = sql().query(R"(
      SELECT coalesce(a.attname, pg_get_indexdef(i.indexrelid, n, true)), a.attname IS NULL OR a.attgenerated <> '',
             pg_get_indexdef(i.indexrelid, n, true)
      FROM (SELECT * FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL
            ORDER BY indisprimary DESC, indexprs IS NULL DESC, indnkeyatts, indexrelid LIMIT 1) i
      CROSS JOIN generate_series(1, i.indnkeyatts) n
      LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n - 1] ORDER BY n)",
                                     {std::to_string(table.id)});
    std::vector<Column> terms;
    terms.reserve(found.rows());
    for (int row = 0; row < found.rows(); ++row) {
      terms.push_back(
          {.name = found.text(row, 0), .expression = found.flag(row, 1) ? found.text(row, 2) : ""});
    }
    return terms;
  }

  // Asks EXPLAIN, since only the planner can match an expression to an index. Subqueries supply values of the
  // right type.
  bool is_indexed(const TableSchema& table) override {
    const std::string from = from_of(table);
    const auto is_given = [&](const Column& column) {
      return fmt::format("{0} = (SELECT {0} FROM {1} LIMIT 1)", term_of(column), from);
    };
    const std::string query = fmt::format("EXPLAIN SELECT FROM {} WHERE {}", from,
                                          join(key_shape_of(table).columns, " AND ", is_given));
    return reading([&] {
      // An extension's equality operator is in its own schema.
      sql().execute(R"(SET LOCAL enable_seqscan = off; SELECT set_config('search_path',
        (SELECT string_agg(DISTINCT oprnamespace::regnamespace::text, ',') FROM pg_operator
         JOIN pg_depend ON classid = 'pg_operator'::regclass AND objid = oid AND deptype = 'e'), true))");
      return join(sql().query(query, {}).first_column(), "").find("Index Cond") != std::string::npos;
    });
  }

  std::optional<KeyPage> keys_from(const TableSchema& table, Row start, uint64_t rows) override {
    const std::vector<Column> order = paging_order(table);
    const bool starts_at_block = !start.empty() && start[0].form() == Value::Form::integer;
    if (order.empty() && (start.empty() || starts_at_block)) return keys_by_block(table, start, rows);
    if (starts_at_block || (!start.empty() && start.size() != 2 * order.size())) return std::nullopt;
    TableSchema shape = key_shape_of(table);
    const size_t key_size = shape.columns.size();
    shape.columns.insert(shape.columns.end(), order.begin(), order.end());
    const auto in_table = [&](const Column& column) {
      return identifier(table.name.name) + "." + identifier(column.name);
    };
    const auto as_literal = [](const Value& value) { return literal(value.content()); };
    const std::string terms = join(order, ", ", in_table);
    const std::string from = from_of(table);
    const auto bound = [&](std::string_view comparison, Row row) {
      return fmt::format("({}) {} ({})", terms, comparison, join(row, ", ", as_literal));
    };
    const std::string query = fmt::format(
        "SELECT {} FROM {} WHERE {} ORDER BY {} LIMIT {}", join(shape.columns, ", ", term_of), from,
        start.empty()
            ? "true"
            : bound(">=", start.first(order.size())) + " AND " + bound("<=", start.last(order.size())),
        terms, rows + 1);
    return reading([&] {
      KeyPage page;
      OwnedRow last(start.last(start.size() / 2));
      const auto descending = [&](const Column& column) { return in_table(column) + " DESC"; };
      if (start.empty()) {
        copy_out(
            sql(), {.columns = order},
            fmt::format("SELECT {} FROM {} ORDER BY {} LIMIT 1", terms, from, join(order, ", ", descending)),
            [&](Row row) { last = OwnedRow(row); });
      }
      copy_out(sql(), shape, query, [&](Row row) {
        if (page.keys.size() < rows) {
          page.keys.emplace_back(row.first(key_size));
        } else {
          page.next = OwnedRow(row.subspan(key_size));
          for (const Value& value : last.view()) page.next.add(value);
        }
      });
      return page;
    });
  }

  std::vector<OwnedRow> keys_of(const TableSchema& table, const std::vector<OwnedRow>& rows) override {
    std::vector<std::string> columns;
    for (size_t at = 0; at < table.columns.size(); ++at) {
      const Column& column = table.columns[at];
      if (!column.expression.empty()) continue;
      // Text for now, and cast only if not NULL: a domain might refuse the NULL that stands for an unsent
      // value.
      columns.push_back(fmt::format("unnest({}) AS {}", text_array(rows, at), identifier(column.name)));
    }
    const auto typed = [](const Column& column) {
      return column.expression.empty() ? fmt::format("CASE WHEN {0} IS NOT NULL THEN {0}::{1} END AS {0}",
                                                     identifier(column.name), column.native_type)
                                       : "NULL";
    };
    return select_keys(
        table, fmt::format("FROM (SELECT {} FROM (SELECT {}) texts) {}", join(table.columns, ", ", typed),
                           join(columns, ", "), identifier(table.name.name)));
  }

  std::optional<std::map<uint64_t, uint64_t>> write_counts() override {
    const Result found = sql().execute(R"(
      SELECT id, sum(pg_stat_get_tuples_inserted(c.oid) + pg_stat_get_tuples_updated(c.oid))
      FROM pg_class c, unnest(ARRAY[c.oid, CASE WHEN relispartition THEN pg_partition_root(c.oid)::oid END]) id
      WHERE relkind = 'r' AND id IS NOT NULL AND current_setting('track_counts')::bool AND NOT pg_is_in_recovery()
      GROUP BY 1)");
    if (found.rows() == 0) return std::nullopt;
    std::map<uint64_t, uint64_t> counts;
    for (int row = 0; row < found.rows(); ++row) counts[found.number(row, 0)] = found.number(row, 1);
    return counts;
  }

  std::vector<OwnedRow> recent_keys(const TableSchema& table, const ActivityProbe& probe,
                                    std::string& cursor) override {
    const std::string from = from_of(table);
    std::string next_cursor;
    std::string rows;
    if (probe.modified.empty()) {
      // Using the snapshot's xmin makes every transaction that is open now count as recent in the next call.
      next_cursor = sql().execute("SELECT pg_snapshot_xmin(pg_current_snapshot())").text();
      const std::string is_recent =
          cursor.empty() ? "true"
                         : fmt::format("age(xmin) BETWEEN 0 AND age({}::xid8::xid)", literal(cursor));
      const auto recent_among = [&](const std::string& blocks) {
        return fmt::format("SELECT * FROM {} WHERE {} AND {}", from, blocks, is_recent);
      };
      rows = fmt::format("FROM ({}) {} ORDER BY random()",
                         join(blocks_to_probe(table, probe), " UNION ALL ", recent_among),
                         identifier(table.name.name));
    } else {
      const std::string column = identifier(probe.modified);
      next_cursor =
          reading([&] { return sql().execute(fmt::format("SELECT max({}) FROM {}", column, from)).text(); });
      const std::string is_recent = cursor.empty() ? "IS NOT NULL" : "> " + literal(cursor);
      rows = fmt::format("FROM {0} WHERE {1} {2} ORDER BY {1} DESC", from, column, is_recent);
    }
    std::vector<OwnedRow> keys = select_keys(table, fmt::format("{} LIMIT {}", rows, probe.most_keys));
    cursor = next_cursor;
    return keys;
  }

  void check_log() override { check_log_probe(sql()); }
  std::unique_ptr<LogProbe> open_log() override { return open_log_probe(session_.connect()); }

  // A commit that does not wait for the disk is flushed within three turns of the WAL writer.
  std::optional<LogEnd> log_end() override {
    const Result found = sql().execute(R"(
      SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END,
             CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END,
             setting FROM pg_settings WHERE name = 'wal_writer_delay')");
    return LogEnd{parse_lsn(found.view(0, 0)), parse_lsn(found.view(0, 1)),
                  3 * found.number(0, 2) * 1ms + 400ms};
  }

  std::string lineage() override { return postgres::lineage(sql()); }
  bool is_standby() override { return sql().execute("SELECT pg_is_in_recovery()").flag(); }

  std::optional<std::string> ask(const std::string& query) override {
    return reading([&]() -> std::optional<std::string> {
      sql().execute(R"(SET LOCAL search_path = "$user", public)");
      const Result found = sql().query(query, {});
      if (found.rows() > 1) throw usage_error("it gives several rows", "let it give the lowest position");
      if (found.rows() == 0 || found.is_null(0, 0)) return std::nullopt;
      return found.text();
    });
  }

  std::map<std::string, bool> subscriptions() override { return list_subscriptions(sql()); }
  std::map<std::string, Position> subscribers() override { return list_subscribers(sql()); }

  std::map<TableName, std::vector<std::string>> publications_of(
      const std::map<std::string, Position>& subscribers) override {
    return list_publications_of(sql(), subscribers);
  }

  std::map<TableName, Subscribed> published(
      const std::map<TableName, std::vector<std::string>>& publications) override {
    return list_published(sql(), publications);
  }

 private:
  Connection& sql() { return session_.sql(); }

  // The user's SQL may only read, and nothing waits long for a table.
  template <typename Work>
  std::invoke_result_t<Work> reading(Work work) {
    try {
      sql().execute(
          "BEGIN READ ONLY; SET LOCAL lock_timeout = '2s'; SET LOCAL max_parallel_workers_per_gather = 0");
      auto result = work();
      session_.end_transaction();
      return result;
    } catch (const Error&) {
      session_.end_transaction();
      throw;
    }
  }

  std::string from_of(const TableSchema& table) { return postgres::from_of(sql(), table); }

  std::vector<OwnedRow> select_keys(const TableSchema& table, const std::string& rows) {
    return reading([&] {
      std::vector<OwnedRow> keys;
      copy_out(sql(), key_shape_of(table), fmt::format("SELECT {} {}", key_terms(table), rows),
               [&](Row key) { keys.emplace_back(key); });
      return keys;
    });
  }

  // The columns of an index that sorts all rows as ORDER BY and the built-in `>=` do.
  std::vector<Column> paging_order(const TableSchema& table) {
    const Result found = sql().query(R"(
      WITH terms AS (
        SELECT i.indexrelid, i.indisprimary, n, a.attname,
               coalesce(a.attnotnull AND a.attcollation = i.indcollation[n] AND o.opcdefault
                        AND o.opcnamespace = 'pg_catalog'::regnamespace AND o.opcintype <> 'record'::regtype
                        AND (t.typtype <> 'd' OR o.opcintype <> 'anyenum'::regtype), false) AS is_plain
        FROM pg_index i CROSS JOIN generate_series(0, i.indnkeyatts - 1) n
        LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n]
        LEFT JOIN pg_type t ON t.oid = a.atttypid JOIN pg_opclass o ON o.oid = i.indclass[n]
        WHERE i.indrelid = $1 AND i.indisunique AND i.indisvalid AND i.indpred IS NULL)
      SELECT attname FROM terms
      WHERE indexrelid = (SELECT indexrelid FROM terms GROUP BY indexrelid, indisprimary HAVING bool_and(is_plain)
                          ORDER BY indisprimary DESC, indexrelid LIMIT 1) ORDER BY n)",
                                     {std::to_string(table.id)});
    std::vector<Column> order;
    for (const std::string& name : found.first_column()) order.push_back({name});
    return order;
  }

  struct Extent {
    uint64_t blocks = 0;
    // In all partitions together.
    uint64_t rows_per_block = 0;
    // Differs once the table has been rewritten.
    std::string files;
  };

  Extent extent_of(const TableSchema& table) {
    const Result found = reading([&] {
      return sql().query(R"(
      SELECT coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::int,
             coalesce(sum(CASE WHEN reltuples > 0 AND relpages > 0 THEN reltuples / relpages ELSE 100 END), 0)::int8 + 1,
             sum(pg_relation_filenode(oid)::int8)
      FROM pg_class WHERE oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)))",
                         {std::to_string(table.id)});
    });
    return {static_cast<uint64_t>(found.number(0, 0)), static_cast<uint64_t>(found.number(0, 1)),
            found.text(0, 2)};
  }

  // Pages by block, for a table with no usable index. It can miss a row that an update moves to an earlier
  // block.
  KeyPage keys_by_block(const TableSchema& table, Row start, uint64_t rows) {
    const Extent extent = extent_of(table);
    const bool goes_on = start.size() == 3 && start[2].content() == extent.files;
    const uint64_t first = goes_on ? parse_integer<uint64_t>(start[0].content()).value_or(0) : 0;
    const uint64_t blocks = goes_on ? parse_integer<uint64_t>(start[1].content()).value_or(0) : extent.blocks;
    const uint64_t end = first + rows / extent.rows_per_block + 1;
    KeyPage page{select_keys(table, fmt::format("FROM {} WHERE {}", from_of(table), in_blocks(first, end)))};
    if (end >= blocks && extent_of(table).files == extent.files) return page;
    for (const std::string& part : {std::to_string(end), std::to_string(blocks), extent.files}) {
      page.next.add({Value::Form::integer, part});
    }
    return page;
  }

  std::vector<std::string> blocks_to_probe(const TableSchema& table, const ActivityProbe& probe) {
    const uint64_t blocks = extent_of(table).blocks;
    if (probe.may_read_all || blocks <= last_blocks + random_runs * run_blocks) return {"true"};
    std::vector<std::string> ranges = {fmt::format("ctid >= '({},0)'", blocks - last_blocks)};
    const uint64_t stride = (blocks - last_blocks) / random_runs;
    for (uint64_t run = 0; run < random_runs; ++run) {
      const uint64_t first = run * stride + random_number() % (stride - run_blocks + 1);
      ranges.push_back(in_blocks(first, first + run_blocks));
    }
    return ranges;
  }

  Session& session_;
};

}  // namespace

std::unique_ptr<ChangeProbe> open_change_probe(Session& session) {
  return std::make_unique<PostgresChangeProbe>(session);
}

}  // namespace tandem::postgres
