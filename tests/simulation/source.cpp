#include <utility>

#include "engine.h"

namespace tandem::simulation {
namespace {

class MemoryLogReader : public LogReader {
 public:
  MemoryLogReader(SourceDatabase& database, Position start, const std::stop_token& stop)
      : database_(database), connection_(database.server, stop), reached_(start) {}

  LogProgress read(ChangeSink& sink) override {
    database_.server.scheduler.wait_until([&] { return database_.end > reached_; }, 100ms);
    connection_.travel();
    while (database_.after(reached_) != database_.log.end()) {
      // The log may grow meanwhile.
      const TransactionHeader header = database_.after(reached_)->header;
      const std::vector<Commit::Step> steps = database_.after(reached_)->steps;
      sink.begin(header);
      for (const Commit::Step& step : steps) {
        sink.add(step.change());
        connection_.travel();
      }
      sink.commit();
      reached_ = header.position;
      if (sink.is_full() || dice().one_in(4)) return {{reached_}, false, dice().one_in(4)};
    }
    reached_ = database_.end;
    return {{reached_}, true};
  }

  void acknowledge(Position durable) override {
    connection_.travel();
    if (durable <= database_.held_from) return;
    database_.held_from = durable;
    database_.on_acknowledged(durable);
  }

  void close(Position durable) override { acknowledge(durable); }

 private:
  Dice& dice() const { return database_.server.dice; }

  SourceDatabase& database_;
  Connection connection_;
  Position reached_;
};

class MemoryChunkReader : public ChunkReader {
 public:
  MemoryChunkReader(Server& server, const Tables& tables, const std::stop_token& stop)
      : connection_(server, stop), tables_(tables) {}

  void read(const TableSchema& table, const Chunk& chunk, const std::function<void(Row)>& take) override {
    const KeyRange keys = chunk.keys.value();
    for (const auto& [key, value] : tables_.at(table.id - 1)) {
      if (key < keys.low || key > keys.high) continue;
      connection_.travel();
      take(row_of(key, value).view());
    }
  }

 private:
  Connection connection_;
  const Tables& tables_;
};

class MemorySnapshot : public Snapshot {
 public:
  explicit MemorySnapshot(SourceDatabase& database)
      : server_(database.server), position_(database.end), tables_(database.log.back().result) {
    database.last_snapshot = position_;
  }

  Position position() const override { return position_; }
  size_t most_readers() const override { return 1; }

  // Each snapshot is cut in other places.
  std::vector<Chunk> split(const TableSchema& /*table*/, uint64_t /*chunk_bytes*/) override {
    const auto start = static_cast<int64_t>(server_.dice.below(keys_in_table / 2));
    std::vector<Chunk> chunks;
    for (const KeyRange& keys : ranges_starting_at({start, start + keys_in_table / 3}))
      chunks.push_back({keys});
    return chunks;
  }

  std::unique_ptr<ChunkReader> open_reader(const std::stop_token& stop) override {
    return std::make_unique<MemoryChunkReader>(server_, tables_, stop);
  }

  std::string share() override { fail_unsimulated(); }
  void read_versions(const TableSchema&, const std::function<void(Row)>&) override { fail_unsimulated(); }
  std::map<std::string, std::string> read_shared_records(const std::string&) override { fail_unsimulated(); }

 private:
  Server& server_;
  Position position_;
  Tables tables_;
};

class MemorySource : public Source, public SourceCatalog, public SnapshotSource, public LogSource {
 public:
  MemorySource(SourceDatabase& database, std::string capture_id, const std::stop_token& stop)
      : database_(database),
        connection_(database.server, stop),
        capture_id_(std::move(capture_id)),
        stop_(stop) {
    offer(*this);
  }

  std::vector<SourceTable> list_tables() override {
    connection_.travel();
    std::vector<SourceTable> tables;
    for (const SharedSchema& schema : table_schemas())
      tables.push_back({*schema, plain_aliases(schema->name)});
    return tables;
  }

  CapturedTables follow(const std::vector<SourceTable>& tables, bool /*installing*/) override {
    CapturedTables following;
    for (const SourceTable& table : tables) following.tables.push_back({table.schema, table.aliases});
    return following;
  }

  bool try_lock() override { return (lock_ = try_to_claim(database_.is_locked)) != nullptr; }

  Checkpoint hold_log() override {
    connection_.travel();
    if (!database_.held_from)
      std::tie(database_.held_from, database_.holder) = std::tie(database_.end, capture_id_);
    Checkpoint start{database_.held_from.value_or(Position())};
    verify(start);
    return start;
  }

  void verify(const Checkpoint& resume) override {
    connection_.travel();
    if (database_.holder != capture_id_)
      throw operator_error("the log is held under an id that has been lost");
    if (resume.position < database_.held_from) throw operator_error("the log is no longer held from there");
  }

  std::unique_ptr<LogReader> read_log(const Checkpoint& resume, const std::vector<Position>&) override {
    verify(resume);
    return std::make_unique<MemoryLogReader>(database_, resume.position, stop_);
  }

  bool has_changes(const Checkpoint& resume, Position goal) override {
    return database_.after(resume.position) < database_.after(goal);
  }

  Position current_position() override {
    connection_.travel();
    return database_.end;
  }

  std::unique_ptr<Snapshot> take_snapshot() override {
    connection_.travel();
    return std::make_unique<MemorySnapshot>(database_);
  }

  std::string origin() override { return "memory"; }
  std::string presence() override { return "source"; }
  std::optional<std::string> schema_version() override { return "constant"; }
  std::vector<std::string> open_writers() override { fail_unsimulated(); }
  void check(const std::vector<SourceTable>&, bool, Diagnostics&) override { fail_unsimulated(); }
  std::vector<std::string> installed_objects() override { fail_unsimulated(); }
  void uninstall() override { fail_unsimulated(); }

 private:
  SourceDatabase& database_;
  Connection connection_;
  std::string capture_id_;
  std::stop_token stop_;
  Claim lock_;
};

}  // namespace

std::unique_ptr<Source> connect_as_source(SourceDatabase& database, const CaptureSetup& setup,
                                          const std::stop_token& stop) {
  return std::make_unique<MemorySource>(database, setup.id, stop);
}

}  // namespace tandem::simulation
