#include "engines/sqlite/capture/snapshot.h"

#include <algorithm>

#include "base/file_system.h"
#include "engines/sqlite/client/scratch_vfs.h"
#include "engines/sqlite/installed/change_log.h"
#include "model/version.h"

namespace tandem::sqlite {
namespace {

class SnapshotReader : public ChunkReader {
 public:
  SnapshotReader(Database& database, std::stop_token stop) : database_(database), stop_(std::move(stop)) {}

  void read(const TableSchema& table, const Chunk& chunk, const std::function<void(Row)>& take) override {
    const auto actual = read_table(database_, table.name.name);
    if (!actual || actual->schema().columns != table.columns) {
      throw TableUnreadable(fmt::format("{} was altered just before the copy", table.name.to_string()));
    }
    std::string query = fmt::format("SELECT {} FROM {}", column_list(table), identifier(table.name.name));
    if (chunk.keys) query += fmt::format(" WHERE {} BETWEEN ?1 AND ?2", actual->rowid);
    // Copying in rowid order makes a query with no ORDER BY return the same order on both sides.
    if (!actual->without_rowid) query += " ORDER BY " + actual->rowid;
    Statement rows = database_.prepare(query);
    if (chunk.keys) rows.bind(1, chunk.keys->low).bind(2, chunk.keys->high);
    while (rows.step()) {
      throw_if_stopped(stop_);
      take(rows.row(0, table.columns.size()));
    }
  }

 private:
  Database& database_;
  std::stop_token stop_;
};

class SqliteSnapshot : public Snapshot {
 public:
  SqliteSnapshot(const std::string& path, const CaptureSetup& setup, std::stop_token stop)
      : stop_(std::move(stop)),
        database_(std::make_unique<Database>(path, Database::Mode::existing, stop_)),
        copy_path_(fmt::format("{}/snapshot-{:016x}.db", setup.scratch_directory, random_number())) {
    const bool readers_block_writers = !database_->uses_wal();
    position_ = {static_cast<uint64_t>(ChangeLog(*database_, setup.id).begin_reading_at_new_boundary())};
    if (readers_block_writers) move_to(encrypted_path());
  }

  SqliteSnapshot(const SqliteSnapshot&) = delete;
  SqliteSnapshot& operator=(const SqliteSnapshot&) = delete;
  ~SqliteSnapshot() override {
    database_.reset();
    for (const std::string& path : {copy_path_, encrypted_path()})
      static_cast<void>(std::remove(path.c_str()));
  }

  Position position() const override { return position_; }

  std::optional<std::string> share() override {
    if (database_->path() != copy_path_) move_to(copy_path_);
    return copy_path_;
  }

  std::vector<Chunk> split(const TableSchema& table, uint64_t chunk_bytes) override {
    if (!database_->has_table(table.name.name)) return {{}};
    const std::string name = identifier(table.name.name);
    const std::string sizes = join(table.columns, ", ", [](const Column& column) {
      return fmt::format("total(length({}))", identifier(column.name));
    });
    constexpr int64_t sampled_rows = 100;
    Statement sample = database_->prepare(
        fmt::format("SELECT count(*), {} FROM (SELECT * FROM {} LIMIT {})", sizes, name, sampled_rows));
    sample.step();
    int64_t sampled_bytes = 0;
    for (int column = 1; column <= static_cast<int>(table.columns.size()); ++column) {
      sampled_bytes += sample.number(column);
    }
    const uint64_t row_bytes = sampled_bytes / std::max<int64_t>(sample.number(0), 1) + table.columns.size();
    const uint64_t bytes = row_bytes * database_->number("SELECT count(*) FROM " + name);
    if (!table.integer_key()) return {{.estimated_bytes = bytes}};

    const std::string key = identifier(table.columns[table.key.front()].name);
    Statement later_key =
        database_->prepare(fmt::format("SELECT {0} FROM {1} WHERE {0} >= ?1 ORDER BY 1 LIMIT 1 OFFSET {2}",
                                       key, name, chunk_bytes / row_bytes + 1));
    std::vector<int64_t> starts;
    for (int64_t start = KeyRange().low; later_key.bind(1, start).step(); starts.push_back(start)) {
      start = later_key.number();
    }
    std::vector<Chunk> chunks;
    for (const KeyRange& range : ranges_starting_at(starts)) {
      chunks.push_back({.keys = range, .estimated_bytes = bytes / (starts.size() + 1)});
    }
    return chunks;
  }

  void read_versions(const TableSchema& table, const std::function<void(Row)>& take) override {
    const TableSchema versions = version_schema(table);
    if (!database_->has_table(versions.name.name)) return;
    Statement rows =
        database_->prepare(fmt::format("SELECT {} FROM {}", column_list(versions), versions.name.name));
    while (rows.step()) take(rows.row(0, versions.columns.size()));
  }

  std::map<std::string, std::string> read_shared_records(const std::string& kind) override {
    std::map<std::string, std::string> records;
    if (!database_->has_table("_tandem_records")) return records;
    Statement found =
        database_->prepare("SELECT key, value FROM _tandem_records WHERE kind = ?1 AND apply_id = ''");
    for (found.bind(1, kind); found.step();) records[found.text(0)] = found.text(1);
    return records;
  }

  size_t most_readers() const override { return 1; }

  std::unique_ptr<ChunkReader> open_reader(const std::stop_token& stop) override {
    return std::make_unique<SnapshotReader>(*database_, stop);
  }

 private:
  std::string encrypted_path() const { return copy_path_ + std::string(encrypted_suffix); }

  // Goes on reading from a private copy of the file. Copying pages is the quickest way to release the source.
  void move_to(const std::string& path) {
    local_file_system().replace_file(path, "", FileSystem::Durability::cached);
    auto copy = std::make_unique<Database>(path, Database::Mode::existing, stop_);
    copy->execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    sqlite3_backup* backup = sqlite3_backup_init(copy->handle(), "main", database_->handle(), "main");
    if (backup == nullptr) copy->fail();
    constexpr int pages_between_stop_checks = 10000;
    int code = SQLITE_OK;
    while (code == SQLITE_OK && !stop_.stop_requested()) {
      code = sqlite3_backup_step(backup, pages_between_stop_checks);
    }
    sqlite3_backup_finish(backup);
    throw_if_stopped(stop_);
    if (code != SQLITE_DONE) copy->fail();
    database_ = std::move(copy);
  }

  std::stop_token stop_;
  std::unique_ptr<Database> database_;
  std::string copy_path_;
  Position position_;
};

}  // namespace

std::unique_ptr<Snapshot> take_snapshot(const std::string& path, const CaptureSetup& setup,
                                        const std::stop_token& stop) {
  return std::make_unique<SqliteSnapshot>(path, setup, stop);
}

}  // namespace tandem::sqlite
