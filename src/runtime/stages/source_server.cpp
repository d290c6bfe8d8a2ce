// An apply on another host copies through the send, so that it needs no connection to the source and sees
// only what the rules let out. Each channel is served by its own thread and source connection. For a parallel
// copy, one channel takes a snapshot, and the others join it by the id in its ticket.

#include "runtime/stages/source_server.h"

#include <algorithm>
#include <functional>
#include <set>

#include "base/log.h"
#include "base/scratch_map.h"
#include "runtime/stages/source_offer.h"
#include "transport/change_stream.h"
#include "transport/source_calls.h"

namespace tandem {
namespace {

constexpr size_t most_channels = 256;
// Each reader of the answers topic must also read past the answers for all others, so more would not help.
constexpr size_t most_kafka_readers = 2;
constexpr Duration schema_change_timeout = 2s;

// Only if the rules keep the integer key does a key range mean the same at both ends.
bool keeps_integer_key(const RowTransform& transform) {
  const auto key = transform.schema().integer_key();
  return key && transform.stored().integer_key() &&
         transform.source_of(*key) == transform.stored().integer_key();
}

}  // namespace

// Lives while the channel that took the snapshot, or any channel that reads it, is open.
struct SourceServer::OpenSnapshot {
  std::shared_ptr<SourceOffer> offer;
  std::unique_ptr<Snapshot> snapshot;
  // By table id: the chunks that the far end knows only by their numbers. Guarded by the server's mutex.
  std::map<uint64_t, std::vector<Chunk>> numbered;
};

// Serves one channel.
class SourceServer::ChannelHandler {
 public:
  ChannelHandler(SourceServer& server, Channel& channel, const std::stop_token& stop)
      : server_(server),
        channel_(channel),
        stop_(stop),
        offer_(std::make_shared<SourceOffer>(server.setup_, server.send_, stop)) {}

  // Returns or throws when a request fails or the channel is closed.
  void serve() {
    while (true) {
      const std::string request = channel_.await(MessageType::request, stop_);
      try {
        ByteReader in(request, channel_.peer());
        channel_.send(MessageType::reply, answer(in), stop_);
      } catch (const Error& error) {
        return channel_.send_failure(error, stop_);
      }
    }
  }

 private:
  std::string answer(ByteReader& in) {
    using Call = SourceCall;
    using Names = std::set<TableName>;
    using wire::encode;
    using wire::take;
    SourceOffer& offer = *offer_;
    switch (in.enumerator(Call::read)) {
      case Call::origin: return encode(offer.source().catalog().origin());
      case Call::presence: return encode(offer.source().catalog().presence());
      case Call::list_tables: return encode(offer.list_tables());
      case Call::list_key_sequences: return encode(offer.list_key_sequences());
      case Call::list_sequences: return encode(offer.list_sequences());
      case Call::read_sequence: return encode(offer.read_sequence(take<TableName>(in)));
      case Call::schema_version: return encode(offer.source().catalog().schema_version());
      case Call::may_miss_rewrites: return encode(offer.source().catalog().may_miss_rewrites());
      case Call::filled_views: return encode(offer.source().catalog().filled_views());
      case Call::unlogged_data: return encode(offer.unlogged_data(take<std::set<uint64_t>>(in)));
      case Call::open_writers: return encode(offer.source().catalog().open_writers());
      case Call::check_schema: return encode(offer.source().schema().check_schema());
      case Call::has_changes: {
        const auto resume = take<Checkpoint>(in);
        return encode(offer.source().snapshots().has_changes(resume, take<Position>(in)));
      }
      case Call::describe_schema: {
        const auto tables = take<std::vector<TableName>>(in);
        const SchemaScope scope = in.enumerator(SchemaScope::tables);
        return encode(offer.describe_schema(tables, scope, take<Names>(in)));
      }
      case Call::define_tables: return encode(offer.define_tables(take<Names>(in)));
      case Call::note_schema: offer.source().snapshots().note_schema(); break;
      case Call::note_sequences: offer.note_sequences(); break;
      case Call::current_position: return encode(demand(offer.source().snapshots().current_position()));
      case Call::take_snapshot: return encode(take_snapshot());
      case Call::split: {
        const auto table = take<TableSchema>(in);
        return encode(split(table, std::max(take<uint64_t>(in), kibibyte)));
      }
      case Call::read_versions: read_versions(take<TableSchema>(in)); break;
      case Call::read_shared_records: return encode(snapshot().read_shared_records(take<std::string>(in)));
      case Call::read: {
        join_snapshot(take<uint64_t>(in));
        const auto table = take<TableSchema>(in);
        read(table, take<Chunk>(in));
      }
    }
    return encode(true);
  }

  // A capture with --once stops at its goal, so make it read up to any position that the far end is given.
  Position demand(Position position) {
    server_.link_.raise_demand(position);
    return position;
  }

  Snapshot& snapshot() const {
    if (!open_) throw transient_error("the snapshot has ended");
    return *open_->snapshot;
  }

  SnapshotTicket take_snapshot() {
    reader_.reset();
    open_ =
        std::make_shared<OpenSnapshot>(OpenSnapshot{offer_, offer_->source().snapshots().take_snapshot()});
    const size_t readers = snapshot().most_readers();
    const SnapshotTicket ticket{random_number(), demand(snapshot().position()),
                                server_.send_.link.kafka ? std::min(readers, most_kafka_readers) : readers};
    const std::lock_guard lock(server_.mutex_);
    std::erase_if(server_.snapshots_, [](const auto& entry) { return entry.second.expired(); });
    server_.snapshots_[ticket.id] = open_;
    return ticket;
  }

  void join_snapshot(uint64_t id) {
    if (reader_) return;
    const std::lock_guard lock(server_.mutex_);
    open_ = server_.snapshots_[id].lock();
  }

  std::unique_ptr<RowTransform> transform_for(const TableSchema& asked) const {
    for (const Duration start = system_clock().elapsed();; system_clock().sleep(50ms, stop_)) {
      try {
        return offer_->open_transform(asked, snapshot().position(), {server_.read_});
      } catch (const TableUnreadable&) {
        if (system_clock().elapsed() - start > schema_change_timeout) throw;
      }
    }
  }

  std::vector<Chunk> split(const TableSchema& asked, uint64_t chunk_bytes) {
    const std::unique_ptr<RowTransform> transform = transform_for(asked);
    std::vector<Chunk> chunks = snapshot().split(transform->stored(), chunk_bytes);
    if (keeps_integer_key(*transform)) return chunks;
    const std::lock_guard lock(server_.mutex_);
    open_->numbered[asked.id] = chunks;
    for (int64_t number = 0; number < std::ssize(chunks); ++number) {
      chunks[number] = {.places = KeyRange{number, number},
                        .estimated_bytes = chunks[number].estimated_bytes};
    }
    return chunks;
  }

  void send_rows(const TableSchema& table, const std::function<void(const std::function<void(Row)>&)>& read) {
    const auto schema = std::make_shared<const TableSchema>(table);
    ChangeStreamWriter stream(
        [this](std::string_view part) { channel_.send(MessageType::changes, part, stop_); });
    read([&](Row row) {
      if (!row.empty()) stream.add({.schema = &schema, .after = row});
    });
    stream.end_group();
  }

  void read(const TableSchema& asked, Chunk chunk) {
    const std::unique_ptr<RowTransform> transform = transform_for(asked);
    if (!keeps_integer_key(*transform)) {
      const std::lock_guard lock(server_.mutex_);
      const std::vector<Chunk>& chunks = open_->numbered[asked.id];
      const auto number = static_cast<size_t>(chunk.places.value_or(KeyRange()).low);
      if (number >= chunks.size()) fail_protocol(channel_.peer(), "a request for an unknown chunk");
      chunk = chunks[number];
    }
    if (!reader_) reader_ = snapshot().open_reader(stop_);
    send_rows(transform->schema(), [&](const auto& take) {
      reader_->read(transform->stored(), chunk, [&](Row row) { take(transform->pass(row)); });
    });
  }

  // Row versions contain keys, so send none for rows that the rules filter out, or if the key is mapped.
  void read_versions(const TableSchema& asked) {
    const std::unique_ptr<RowTransform> transform = transform_for(asked);
    std::vector<size_t> key;
    for (const size_t column : transform->schema().key)
      key.push_back(transform->source_of(column).value_or(transform->stored().columns.size()));
    if (key != transform->stored().key) return;
    ScratchMap sent(local_file_system(), server_.setup_.stage(server_.send_.name).scratch_directory());
    key = version_key(transform->stored());
    const bool keeps_all = transform->capture().keeps_all_rows() && transform->apply().keeps_all_rows();
    const auto encoded_key = [&](Row row, bool is_version) {
      std::string bytes;
      for (size_t part = 0; part < key.size(); ++part)
        put_string(bytes, row[is_version ? part : key[part]].content());
      return bytes;
    };
    if (!keeps_all) {
      const auto reader = snapshot().open_reader(stop_);
      for (const Chunk& chunk : snapshot().split(transform->stored(), gibibyte)) {
        reader->read(transform->stored(), chunk, [&](Row row) {
          if (!transform->pass(row).empty()) sent.put(encoded_key(row, false), {});
        });
      }
    }
    send_rows(version_schema(transform->stored()), [&](const auto& take) {
      snapshot().read_versions(transform->stored(), [&](Row version) {
        if (keeps_all || sent.get(encoded_key(version, true))) take(version);
      });
    });
  }

  SourceServer& server_;
  Channel& channel_;
  std::stop_token stop_;
  std::shared_ptr<SourceOffer> offer_;
  std::shared_ptr<OpenSnapshot> open_;
  std::unique_ptr<ChunkReader> reader_;
};

SourceServer::SourceServer(const Setup& setup, const SendConfig& send, Outlet& outlet, CaptureLink& link)
    : setup_(setup), send_(send), link_(link) {
  taker_.start([this, &outlet](const std::stop_token& stop) { accept_channels(outlet, stop); });
}

SourceServer::~SourceServer() = default;

void SourceServer::accept_channels(Outlet& outlet, const std::stop_token& stop) {
  for (ThreadGroup clerks;;) {
    try {
      const std::shared_ptr<Channel> channel = outlet.await_call(stop);
      if (clerks.size() >= most_channels) continue;
      clerks.start([this, channel](const std::stop_token& own_stop) {
        ChannelHandler(*this, *channel, own_stop).serve();
      });
    } catch (const Error& error) {
      log::debug("no channel for the far end's requests: {}", error.what());
      system_clock().sleep(200ms, stop);
    }
  }
}

}  // namespace tandem
