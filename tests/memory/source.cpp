#include <deque>
#include <utility>

#include "memory/engine.h"

namespace tandem::memory {
namespace {

class MemoryLogReader : public LogReader {
 public:
  MemoryLogReader(SourceDatabase& database, Position start, const std::stop_token& stop)
      : database_(database), travel_(database.server.connect(stop)), reached_(start) {}

  LogProgress read(ChangeSink& sink) override {
    database_.server.wait_until([&] { return database_.end > reached_; });
    travel_();
    while (database_.after(reached_) != database_.log.end()) {
      if (is_uncommitted(*database_.after(reached_))) return {{reached_}};
      // The log may grow meanwhile.
      const TransactionHeader header = database_.after(reached_)->header;
      const std::vector<Commit::Step> steps = database_.after(reached_)->steps;
      sink.begin(header);
      for (const Commit::Step& step : steps) {
        sink.add(step.change());
        travel_();
      }
      sink.commit();
      reached_ = header.position;
      if (sink.is_full() || now_and_then()) return {{reached_}, false, now_and_then()};
    }
    reached_ = database_.end;
    return {{reached_}, true};
  }

  std::optional<uint64_t> follow_long_transaction() override {
    return std::exchange(long_one_, std::nullopt);
  }

  bool read_uncommitted(ChangeSink& sink) override {
    if (!followed_ || followed_->empty() || sink.is_full()) return followed_.has_value();
    sink.begin({});
    sink.add(followed_->front().change());
    sink.commit();
    followed_->pop_front();
    return true;
  }

  void acknowledge(Position durable) override {
    travel_();
    if (durable <= database_.held_from) return;
    database_.held_from = durable;
    database_.on_acknowledged(durable);
  }

  void close(Position durable) override { acknowledge(durable); }

 private:
  bool now_and_then() const { return database_.server.choose(4) == 0; }

  // Some transactions show for a while before their commit, and some of those with a value that they lack.
  bool is_uncommitted(const Commit& next) {
    if (followed_) {
      if (database_.server.choose(16) == 0) followed_.reset();
    } else if (!next.header.has_ddl && !next.steps.empty() && database_.server.choose(16) == 0) {
      long_one_ = next.header.source_id;
      Commit::Step& first = followed_.emplace(next.steps.begin(), next.steps.end()).front();
      if (!first.after.view().empty() && database_.server.choose(2) == 0)
        first.after = row_of(*first.schema, key_of(first.after.view().data()), {});
    }
    return followed_.has_value();
  }

  SourceDatabase& database_;
  Server::Travel travel_;
  Position reached_;
  std::optional<uint64_t> long_one_;
  std::optional<std::deque<Commit::Step>> followed_;
};

class MemoryChunkReader : public ChunkReader {
 public:
  MemoryChunkReader(Server& server, const Tables& tables, const std::stop_token& stop)
      : travel_(server.connect(stop)), tables_(tables) {}

  void read(const TableSchema& table, const Chunk& chunk, const std::function<void(Row)>& take) override {
    const KeyRange keys = chunk.keys.value();
    for (const auto& [key, cells] : table_for(tables_, table).rows) {
      if (key < keys.low || key > keys.high) continue;
      travel_();
      take(row_of(table, key, cells).view());
    }
  }

 private:
  Server::Travel travel_;
  const Tables& tables_;
};

class MemorySnapshot : public Snapshot {
 public:
  explicit MemorySnapshot(SourceDatabase& database)
      : server_(database.server), position_(database.end), tables_(database.tables()) {
    database.last_snapshot = position_;
  }

  Position position() const override { return position_; }
  size_t most_readers() const override { return 1; }

  // Each snapshot is cut in other places.
  std::vector<Chunk> split(const TableSchema& /*table*/, uint64_t /*chunk_bytes*/) override {
    const auto start = static_cast<int64_t>(server_.choose(12));
    std::vector<Chunk> chunks;
    for (const KeyRange& keys : ranges_starting_at({start, start + 8})) chunks.push_back({keys});
    return chunks;
  }

  std::unique_ptr<ChunkReader> open_reader(const std::stop_token& stop) override {
    return std::make_unique<MemoryChunkReader>(server_, tables_, stop);
  }

 private:
  Server& server_;
  Position position_;
  Tables tables_;
};

class MemorySource : public Source, public SourceCatalog, public SnapshotSource, public LogSource {
 public:
  MemorySource(SourceDatabase& database, std::string capture_id, const std::stop_token& stop)
      : database_(database),
        travel_(database.server.connect(stop)),
        capture_id_(std::move(capture_id)),
        stop_(stop) {
    offer(*this);
  }

  std::vector<SourceTable> list_tables() override {
    travel_();
    return list_tables_in(database_.tables());
  }

  CapturedTables follow(const std::vector<SourceTable>& tables, bool /*installing*/) override {
    CapturedTables following;
    database_.with_old_rows.clear();
    for (const SourceTable& table : tables) {
      if (table.schema.before_image != BeforeImage::key)
        database_.with_old_rows.insert(table.schema.name.name);
      following.tables.push_back({table.schema, table.aliases});
    }
    return following;
  }

  bool try_lock() override { return (lock_ = try_to_claim(database_.is_locked)) != nullptr; }

  Checkpoint hold_log() override {
    travel_();
    if (!database_.held_from)
      std::tie(database_.held_from, database_.holder) = std::tie(database_.end, capture_id_);
    Checkpoint start{database_.held_from.value_or(Position())};
    verify(start);
    return start;
  }

  void verify(const Checkpoint& resume) override {
    travel_();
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
    travel_();
    return database_.end;
  }

  std::unique_ptr<Snapshot> take_snapshot() override {
    travel_();
    return std::make_unique<MemorySnapshot>(database_);
  }

  std::string origin() override { return "memory"; }
  std::optional<std::string> schema_version() override { return std::to_string(database_.schema_version); }
  // A transaction is written all at once, and the log needs no setting.
  std::vector<std::string> open_writers() override { return {}; }

  std::vector<std::string> installed_objects() override {
    if (database_.holder != capture_id_) return {};
    return {"a hold on the log"};
  }

  void uninstall() override {
    if (database_.holder != capture_id_) return;
    database_.held_from.reset();
    database_.holder.clear();
  }

 private:
  SourceDatabase& database_;
  Server::Travel travel_;
  std::string capture_id_;
  std::stop_token stop_;
  Claim lock_;
};

}  // namespace

std::unique_ptr<Source> connect_as_source(SourceDatabase& database, const CaptureSetup& setup,
                                          const std::stop_token& stop) {
  return std::make_unique<MemorySource>(database, setup.id, stop);
}

}  // namespace tandem::memory
