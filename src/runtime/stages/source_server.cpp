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

constexpr size_t most_lines = 256;
// Each reader of Kafka's answers has to pass over those for the others.
constexpr size_t most_kafka_readers = 2;
constexpr Duration patience_with_schema_changes = 2s;

// Only then does a range of keys mean the same at both ends.
bool keeps_integer_key(const Lens& lens) {
  const auto key = lens.schema().integer_key();
  return key && lens.stored().integer_key() && lens.source_of(*key) == lens.stored().integer_key();
}

}  // namespace

// It lasts while the line that took it, or any that reads it, is open.
struct SourceDesk::OpenSnapshot {
  std::shared_ptr<SourceOffer> offer;
  std::unique_ptr<Snapshot> snapshot;
  // By table id: the chunks that the far end knows only by their numbers. The desk's mutex guards them.
  std::map<uint64_t, std::vector<Chunk>> numbered;
};

// Serves one line.
class SourceDesk::Clerk {
 public:
  Clerk(SourceDesk& desk, Channel& line, const std::stop_token& stop)
      : desk_(desk),
        line_(line),
        stop_(stop),
        offer_(std::make_shared<SourceOffer>(desk.setup_, desk.send_, stop)) {}

  // Until the line is closed, or a request fails.
  void serve() {
    while (true) {
      const std::string request = line_.await(Signal::request, stop_);
      try {
        ByteReader in(request, line_.peer());
        line_.send(Signal::reply, answer(in), stop_);
      } catch (const Error& error) {
        return line_.send_failure(error, stop_);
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
      case Call::origin: return encode(offer.source().origin());
      case Call::presence: return encode(offer.source().presence());
      case Call::list_tables: return encode(offer.list_tables());
      case Call::list_key_sequences: return encode(offer.list_key_sequences());
      case Call::list_sequences: return encode(offer.list_sequences());
      case Call::read_sequence: return encode(offer.read_sequence(take<TableName>(in)));
      case Call::schema_version: return encode(offer.source().schema_version());
      case Call::may_miss_rewrites: return encode(offer.source().may_miss_rewrites());
      case Call::filled_views: return encode(offer.source().filled_views());
      case Call::unlogged_data: return encode(offer.unlogged_data(take<std::set<uint64_t>>(in)));
      case Call::open_writers: return encode(offer.source().open_writers());
      case Call::check_schema: return encode(offer.source().check_schema());
      case Call::has_changes: {
        const auto resume = take<Checkpoint>(in);
        return encode(offer.source().has_changes(resume, take<Position>(in)));
      }
      case Call::describe_schema: {
        const auto tables = take<std::vector<TableName>>(in);
        const SchemaScope scope = in.enumerator(SchemaScope::tables);
        return encode(offer.describe_schema(tables, scope, take<Names>(in)));
      }
      case Call::define_tables: return encode(offer.define_tables(take<Names>(in)));
      case Call::note_schema: offer.source().note_schema(); break;
      case Call::note_sequences: offer.note_sequences(); break;
      case Call::mark: return encode(demand(offer.source().mark()));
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

  // A capture that is run once reads no further than it must.
  Position demand(Position position) {
    desk_.link_.raise_demand(position);
    return position;
  }

  Snapshot& snapshot() const {
    if (!open_) throw transient_error("the snapshot has ended");
    return *open_->snapshot;
  }

  SnapshotTicket take_snapshot() {
    reader_.reset();
    open_ = std::make_shared<OpenSnapshot>(OpenSnapshot{offer_, offer_->source().take_snapshot()});
    const size_t readers = snapshot().most_readers();
    const SnapshotTicket ticket{random_number(), demand(snapshot().position()),
                                desk_.send_.link.kafka ? std::min(readers, most_kafka_readers) : readers};
    const std::lock_guard lock(desk_.mutex_);
    std::erase_if(desk_.snapshots_, [](const auto& entry) { return entry.second.expired(); });
    desk_.snapshots_[ticket.id] = open_;
    return ticket;
  }

  void join_snapshot(uint64_t id) {
    if (reader_) return;
    const std::lock_guard lock(desk_.mutex_);
    open_ = desk_.snapshots_[id].lock();
  }

  std::unique_ptr<Lens> lens_for(const TableSchema& asked) const {
    for (const Duration start = system_clock().elapsed();; system_clock().sleep(50ms, stop_)) {
      try {
        return offer_->open_lens(asked, snapshot().position(), {desk_.read_});
      } catch (const TableUnreadable&) {
        if (system_clock().elapsed() - start > patience_with_schema_changes) throw;
      }
    }
  }

  std::vector<Chunk> split(const TableSchema& asked, uint64_t chunk_bytes) {
    const std::unique_ptr<Lens> lens = lens_for(asked);
    std::vector<Chunk> chunks = snapshot().split(lens->stored(), chunk_bytes);
    if (keeps_integer_key(*lens)) return chunks;
    const std::lock_guard lock(desk_.mutex_);
    open_->numbered[asked.id] = chunks;
    for (int64_t number = 0; number < std::ssize(chunks); ++number) {
      chunks[number] = {.places = KeyRange{number, number},
                        .estimated_bytes = chunks[number].estimated_bytes};
    }
    return chunks;
  }

  void send_rows(const TableSchema& table, const std::function<void(const std::function<void(Row)>&)>& read) {
    const auto schema = std::make_shared<const TableSchema>(table);
    ChangeStreamWriter stream([this](std::string_view part) { line_.send(Signal::changes, part, stop_); });
    read([&](Row row) {
      if (!row.empty()) stream.add({.schema = &schema, .after = row});
    });
    stream.end_group();
  }

  void read(const TableSchema& asked, Chunk chunk) {
    const std::unique_ptr<Lens> lens = lens_for(asked);
    if (!keeps_integer_key(*lens)) {
      const std::lock_guard lock(desk_.mutex_);
      const std::vector<Chunk>& chunks = open_->numbered[asked.id];
      const auto number = static_cast<size_t>(chunk.places.value_or(KeyRange()).low);
      if (number >= chunks.size()) fail_protocol(line_.peer(), "a request for an unknown chunk");
      chunk = chunks[number];
    }
    if (!reader_) reader_ = snapshot().open_reader(stop_);
    send_rows(lens->schema(), [&](const auto& take) {
      reader_->read(lens->stored(), chunk, [&](Row row) { take(lens->pass(row)); });
    });
  }

  // Their keys must not go where the rows' may not.
  void read_versions(const TableSchema& asked) {
    const std::unique_ptr<Lens> lens = lens_for(asked);
    std::vector<size_t> key;
    for (const size_t column : lens->schema().key)
      key.push_back(lens->source_of(column).value_or(lens->stored().columns.size()));
    if (key != lens->stored().key) return;
    ScratchMap sent(local_file_system(), desk_.setup_.stage(desk_.send_.name).scratch_directory());
    key = version_key(lens->stored());
    const bool keeps_all = lens->capture().keeps_all_rows() && lens->apply().keeps_all_rows();
    const auto encoded_key = [&](Row row, bool is_version) {
      std::string bytes;
      for (size_t part = 0; part < key.size(); ++part)
        put_string(bytes, row[is_version ? part : key[part]].content());
      return bytes;
    };
    if (!keeps_all) {
      const auto reader = snapshot().open_reader(stop_);
      for (const Chunk& chunk : snapshot().split(lens->stored(), gibibyte)) {
        reader->read(lens->stored(), chunk, [&](Row row) {
          if (!lens->pass(row).empty()) sent.put(encoded_key(row, false), {});
        });
      }
    }
    send_rows(version_schema(lens->stored()), [&](const auto& take) {
      snapshot().read_versions(lens->stored(), [&](Row version) {
        if (keeps_all || sent.get(encoded_key(version, true))) take(version);
      });
    });
  }

  SourceDesk& desk_;
  Channel& line_;
  std::stop_token stop_;
  std::shared_ptr<SourceOffer> offer_;
  std::shared_ptr<OpenSnapshot> open_;
  std::unique_ptr<ChunkReader> reader_;
};

SourceDesk::SourceDesk(const Setup& setup, const SendConfig& send, Outlet& outlet, CaptureLink& link)
    : setup_(setup), send_(send), link_(link) {
  taker_.start([this, &outlet](const std::stop_token& stop) { take_calls(outlet, stop); });
}

SourceDesk::~SourceDesk() = default;

void SourceDesk::take_calls(Outlet& outlet, const std::stop_token& stop) {
  for (Crew clerks;;) {
    try {
      const std::shared_ptr<Channel> line = outlet.await_call(stop);
      if (clerks.size() >= most_lines) continue;
      clerks.start([this, line](const std::stop_token& own_stop) { Clerk(*this, *line, own_stop).serve(); });
    } catch (const Error& error) {
      log::debug("no line for the far end's requests: {}", error.what());
      system_clock().sleep(200ms, stop);
    }
  }
}

}  // namespace tandem
