// Taking a snapshot may wait for open transactions, so no table is locked meanwhile: a waiting ALTER TABLE
// and Tandem would block each other, and the application behind them. Instead each read locks its table and
// then proves that it has not been rewritten since the snapshot, which would make it read as empty.
#include "engines/postgres/capture/snapshot.h"

#include <algorithm>

#include "engines/postgres/catalog/owner_code.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/client/values.h"
#include "engines/postgres/installed/own_schema.h"
#include "engines/postgres/installed/versions.h"
#include "model/version.h"

namespace tandem::postgres {
namespace {

constexpr uint64_t most_chunks = 20000;

// Runs `work`. A table that is locked, dropped or lacks a column throws TableUnreadable, to be retried later.
template <typename Work>
auto reading(const TableSchema& table, Work work) {
  try {
    return work();
  } catch (const ServerError& error) {
    const bool altered = error.sqlstate() == "42P01" || error.sqlstate() == "42703";
    const std::string cause =
        fmt::format("cannot read {} on the source: {}", table.name.to_string(), error.what());
    if (altered || error.is_lock_timeout()) throw TableUnreadable(cause);
    throw Error(error.kind(), cause, error.fix());
  }
}

std::string chunk_condition(const TableSchema& table, const Chunk& chunk) {
  const KeyRange everything;
  const KeyRange range = chunk.keys.value_or(chunk.places.value_or(everything));
  std::vector<std::string> terms = {"true"};
  if (chunk.keys) {
    const std::string key = identifier(table.columns[table.key.front()].name);
    if (range.low != everything.low) terms.push_back(fmt::format("{} >= '{}'::int8", key, range.low));
    if (range.high != everything.high) terms.push_back(fmt::format("{} <= '{}'::int8", key, range.high));
  } else {
    if (range.low != everything.low) terms.push_back(fmt::format("ctid >= '({},0)'::tid", range.low));
    if (range.high != everything.high) terms.push_back(fmt::format("ctid < '({},0)'::tid", range.high + 1));
  }
  return join(terms, " AND ");
}

class SnapshotReader : public ChunkReader {
 public:
  SnapshotReader(const DatabaseUrl& url, std::string snapshot, const std::stop_token& stop)
      : connection_(url, stop), snapshot_(std::move(snapshot)) {
    connection_.execute(
        "SET lock_timeout = '2s'; SET max_parallel_workers_per_gather = 0; SET random_page_cost = 1.1");
  }

  void read(const TableSchema& table, const Chunk& chunk, const std::function<void(Row)>& take) override {
    reading(table, [&] { lock_unchanged(table); });
    CopyLineDecoder decoder(table);
    copy_out(table, chunk, "text", [&](std::string_view line) { take(decoder.decode(line)); });
  }

  // A binary row does not say its types, so they are checked first.
  bool read_native(const TableSchema& table, const Chunk& chunk,
                   const std::function<void(std::string_view)>& take) override {
    reading(table, [&] { lock_unchanged(table); });
    const Result types =
        connection_.execute(fmt::format("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE "
                                        "attrelid = {} AND attnum > 0 AND NOT "
                                        "attisdropped AND attgenerated = '' ORDER BY attnum",
                                        table.id));
    for (int column = 0; column < types.rows(); ++column) {
      if (types.view(column, 0) == table.columns.at(column).native_type) continue;
      connection_.execute("COMMIT");
      return false;
    }
    copy_out(table, chunk, "binary", [&](std::string_view data) {
      if (const std::string_view row = binary_copy_row(data); !row.empty()) take(row);
    });
    return true;
  }

 private:
  template <typename Take>
  void copy_out(const TableSchema& table, const Chunk& chunk, std::string_view format, Take take) {
    reading(table, [&] {
      connection_.execute(fmt::format("COPY (SELECT {} FROM ONLY {} WHERE {}) TO STDOUT (FORMAT {})",
                                      column_list(table), identifier(table.name),
                                      chunk_condition(table, chunk), format));
    });
    while (true) {
      const auto data = reading(table, [&] { return connection_.receive(1s); });
      if (data && data->empty()) break;
      if (data) take(*data);
    }
    connection_.execute("COMMIT");
  }

  void lock_unchanged(const TableSchema& table) {
    const std::string name = identifier(table.name);
    // The pg_class row is as of the snapshot, while the functions see the present, so any difference shows.
    const Result unchanged = connection_.execute(
        fmt::format(R"(
      {}; LOCK TABLE ONLY {} IN ACCESS SHARE MODE;
      SELECT {} FROM pg_class c WHERE oid = {} AND oid = {}::regclass AND relfilenode = pg_relation_filenode(oid)
        AND ARRAY[{}] = ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
          AND attname = (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3] ORDER BY attnum))",
                    begin_in_snapshot(snapshot_), name, has_computed_index, table.id, literal(name),
                    join(table.columns, ", ", [](const Column& column) { return literal(column.name); })));
    if (unchanged.rows() == 0) {
      throw TableUnreadable(
          fmt::format("{} was truncated, altered or rewritten during the copy", table.name.to_string()));
    }
    if (unchanged.flag()) prepare_indexes(connection_, table.name);
  }

  Connection connection_;
  std::string snapshot_;
};

class ExportedSnapshot : public Snapshot {
 public:
  ExportedSnapshot(DatabaseUrl url, Connection& control, const std::stop_token& stop,
                   const BeginSnapshot& begin)
      : url_(std::move(url)),
        control_(control),
        holder_(url_, stop),
        position_(begin(holder_)),
        name_(holder_.execute("SELECT pg_export_snapshot()").text()) {}

  Position position() const override { return position_; }
  std::optional<std::string> share() override { return name_; }
  size_t most_readers() const override { return std::numeric_limits<size_t>::max(); }

  std::unique_ptr<ChunkReader> open_reader(const std::stop_token& stop) override {
    return std::make_unique<SnapshotReader>(url_, name_, stop);
  }

  void read_versions(const TableSchema& table, const std::function<void(Row)>& take) override {
    const TableSchema versions = version_schema(table);
    if (!has_own_table(holder_, versions.name.name)) return;
    holder_.execute(
        fmt::format("COPY {} ({}) TO STDOUT", identifier(version_table(table)), column_list(versions)));
    CopyLineDecoder decoder(versions);
    for (auto line = holder_.receive(1s); !line || !line->empty(); line = holder_.receive(1s)) {
      if (line) take(decoder.decode(*line));
    }
  }

  std::map<std::string, std::string> read_shared_records(const std::string& kind) override {
    const Result found =
        holder_.query("SELECT key, value FROM tandem.records WHERE kind = $1 AND apply_id = ''", {kind});
    std::map<std::string, std::string> records;
    for (int row = 0; row < found.rows(); ++row) records[found.text(row, 0)] = found.bytes(row, 1);
    return records;
  }

  std::vector<Chunk> split(const TableSchema& table, uint64_t chunk_bytes) override {
    return reading(table, [&] {
      const Result size = control_.execute(fmt::format(R"(
        SET LOCAL lock_timeout = '2s';
        SELECT coalesce(pg_table_size({0}), 0),
               coalesce(pg_relation_size({0}), 0) / current_setting('block_size')::int)",
                                                       table.id));
      const auto bytes = static_cast<uint64_t>(size.number(0, 0));
      const int64_t pages = size.number(0, 1);
      const auto count = static_cast<int64_t>(std::min((bytes + chunk_bytes - 1) / chunk_bytes, most_chunks));

      std::vector<int64_t> starts;
      if (count > 1 && table.integer_key()) {
        starts = sample_keys(table, count, pages);
      } else {
        for (int64_t chunk = 1; chunk < count; ++chunk) starts.push_back(pages * chunk / count);
      }
      const std::vector<KeyRange> ranges = ranges_starting_at(starts);
      std::vector<Chunk> chunks(ranges.size(), {.estimated_bytes = bytes / ranges.size()});
      for (size_t i = 0; i < ranges.size(); ++i) {
        (table.integer_key() ? chunks[i].keys : chunks[i].places) = ranges[i];
      }
      return chunks;
    });
  }

 private:
  // Keys that cut the table into `count` parts with about as many rows each, however the keys are spread.
  std::vector<int64_t> sample_keys(const TableSchema& table, int64_t count, int64_t pages) {
    constexpr double sampled_pages_per_chunk = 50;
    const double percent = std::min(
        100.0, 100 * sampled_pages_per_chunk * static_cast<double>(count) / static_cast<double>(pages + 1));
    prepare_indexes(control_, table.name);
    const Result keys = control_.execute(fmt::format(R"(
      SET LOCAL lock_timeout = '2s';
      SELECT unnest(percentile_disc(ARRAY(SELECT i / {0}::float8 FROM generate_series(1, {0} - 1) i))
                    WITHIN GROUP (ORDER BY {1}::int8)) FROM ONLY {2} TABLESAMPLE SYSTEM ({3}))",
                                                     count, identifier(table.columns[table.key.front()].name),
                                                     identifier(table.name), percent));
    std::vector<int64_t> starts;
    starts.reserve(keys.rows());
    for (int row = 0; row < keys.rows(); ++row) starts.push_back(keys.number(row, 0));
    return starts;
  }

  DatabaseUrl url_;
  Connection& control_;
  Connection holder_;
  Position position_;
  std::string name_;
};

}  // namespace

std::string begin_in_snapshot(const std::string& snapshot) {
  return fmt::format("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {}",
                     literal(snapshot));
}

std::unique_ptr<Snapshot> take_snapshot(const DatabaseUrl& url, Connection& control,
                                        const std::stop_token& stop, const BeginSnapshot& begin) {
  return std::make_unique<ExportedSnapshot>(url, control, stop, begin);
}

}  // namespace tandem::postgres
