#include "transport/remote_source.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "model/version.h"
#include "transport/change_stream.h"
#include "transport/source_calls.h"

namespace tandem {
namespace {

class Caller {
 public:
  Caller(const Connect& connect, std::stop_token stop) : stop_(std::move(stop)), channel_(connect(stop_)) {}

  template <typename Result = bool, typename... Arguments>
  Result ask(SourceCall call, const Arguments&... arguments) {
    channel_->send(MessageType::request, wire::encode(call, arguments...), stop_);
    const std::string reply = channel_->await(MessageType::reply, stop_);
    ByteReader in(reply, channel_->peer());
    return wire::take<Result>(in);
  }

  void read_rows(const std::string& request, size_t width, const std::function<void(Row)>& take) {
    channel_->send(MessageType::request, request, stop_);
    const std::function<void(Row)> checked = [&](Row row) {
      if (row.size() != width) fail_protocol(channel_->peer(), "a row of another table");
      take(row);
    };
    ChangeStreamReader stream(channel_->peer());
    RowSink sink(checked);
    WireMessage message;
    while ((message = channel_->await(stop_)).type == MessageType::changes) stream.feed(message.bytes, sink);
    if (message.type != MessageType::reply) fail_protocol(channel_->peer(), "a message out of turn");
    stream.end_group();
  }

 private:
  std::stop_token stop_;
  std::unique_ptr<Channel> channel_;
};

class RemoteReader : public ChunkReader {
 public:
  RemoteReader(const Connect& connect, uint64_t snapshot, const std::stop_token& stop)
      : caller_(connect, stop), snapshot_(snapshot) {}

  void read(const TableSchema& table, const Chunk& chunk, const std::function<void(Row)>& take) override {
    caller_.read_rows(wire::encode(SourceCall::read, snapshot_, table, chunk), table.columns.size(), take);
  }

 private:
  Caller caller_;
  uint64_t snapshot_;
};

// The sending host keeps the snapshot for as long as this object's channel is open.
class RemoteSnapshot : public Snapshot {
 public:
  RemoteSnapshot(const Connect& connect, const std::stop_token& stop)
      : connect_(connect),
        caller_(connect, stop),
        ticket_(caller_.ask<SnapshotTicket>(SourceCall::take_snapshot)) {}

  Position position() const override { return ticket_.position; }
  size_t most_readers() const override { return std::max<uint64_t>(ticket_.most_readers, 1); }

  std::vector<Chunk> split(const TableSchema& table, uint64_t chunk_bytes) override {
    return caller_.ask<std::vector<Chunk>>(SourceCall::split, table, chunk_bytes);
  }

  void read_versions(const TableSchema& table, const std::function<void(Row)>& take) override {
    caller_.read_rows(wire::encode(SourceCall::read_versions, table), version_schema(table).columns.size(),
                      take);
  }

  std::map<std::string, std::string> read_shared_records(const std::string& kind) override {
    const auto records =
        caller_.ask<std::vector<std::pair<std::string, std::string>>>(SourceCall::read_shared_records, kind);
    return {records.begin(), records.end()};
  }

  std::unique_ptr<ChunkReader> open_reader(const std::stop_token& stop) override {
    return std::make_unique<RemoteReader>(connect_, ticket_.id, stop);
  }

 private:
  const Connect& connect_;
  Caller caller_;
  SnapshotTicket ticket_;
};

class RemoteSource : public Source,
                     public SourceCatalog,
                     public SnapshotSource,
                     public SchemaSource,
                     public SequenceSource {
  using Call = SourceCall;
  using Texts = std::vector<std::string>;

 public:
  RemoteSource(Connect connect, std::stop_token stop) : connect_(std::move(connect)), stop_(std::move(stop)) {
    offer(*this);
  }

  std::string origin() override { return ask<std::string>(Call::origin); }
  std::string presence() override { return ask<std::string>(Call::presence); }
  std::vector<SourceTable> list_tables() override { return ask<std::vector<SourceTable>>(Call::list_tables); }
  std::vector<KeySequence> list_key_sequences() override {
    return ask<std::vector<KeySequence>>(Call::list_key_sequences);
  }
  std::vector<Definition> list_sequences() override {
    return ask<std::vector<Definition>>(Call::list_sequences);
  }
  std::optional<SequenceValue> read_sequence(const Definition& sequence) override {
    return ask<std::optional<SequenceValue>>(Call::read_sequence, sequence.name);
  }
  std::optional<std::string> schema_version() override {
    return ask<std::optional<std::string>>(Call::schema_version);
  }
  bool may_miss_rewrites() override { return ask<bool>(Call::may_miss_rewrites); }
  std::vector<TableName> filled_views() override { return ask<std::vector<TableName>>(Call::filled_views); }
  Texts unlogged_data(const std::vector<SourceTable>& left_out) override {
    std::set<uint64_t> ids;
    for (const SourceTable& table : left_out) ids.insert(table.schema.id);
    return ask<Texts>(Call::unlogged_data, ids);
  }
  Texts open_writers() override { return ask<Texts>(Call::open_writers); }
  Texts check_schema() override { return ask<Texts>(Call::check_schema); }
  bool has_changes(const Checkpoint& resume, Position goal) override {
    return ask<bool>(Call::has_changes, resume, goal);
  }
  std::vector<SchemaStep> describe_schema(const std::vector<TableName>& tables, SchemaScope scope,
                                          const std::set<TableName>& apart) override {
    return ask<std::vector<SchemaStep>>(Call::describe_schema, tables, scope, apart);
  }
  std::vector<Definition> define_tables(const std::set<TableName>& tables) override {
    return ask<std::vector<Definition>>(Call::define_tables, tables);
  }
  void note_schema() override { ask<bool>(Call::note_schema); }
  void note_sequences(const std::vector<Definition>& /*sequences*/) override {
    ask<bool>(Call::note_sequences);
  }
  Position current_position() override { return ask<Position>(Call::current_position); }
  std::unique_ptr<Snapshot> take_snapshot() override {
    return std::make_unique<RemoteSnapshot>(connect_, stop_);
  }

 private:
  Error missing_ability_error(std::string_view /*purpose*/) const override {
    return usage_error("this trail is received, and a route does not write to its source",
                       "run the command on the capture's host");
  }

  // Reuses the channel only after a success, since a failed call may leave it in the middle of a reply.
  template <typename Result, typename... Arguments>
  Result ask(Call call, const Arguments&... arguments) {
    std::unique_ptr<Caller> caller = caller_ ? std::move(caller_) : std::make_unique<Caller>(connect_, stop_);
    auto result = caller->ask<Result>(call, arguments...);
    caller_ = std::move(caller);
    return result;
  }

  Connect connect_;
  std::stop_token stop_;
  std::unique_ptr<Caller> caller_;
};

}  // namespace

std::unique_ptr<Source> open_remote_source(Connect connect, const std::stop_token& stop) {
  return std::make_unique<RemoteSource>(std::move(connect), stop);
}

}  // namespace tandem
