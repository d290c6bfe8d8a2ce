// The bookmark is committed with the events, and a restart resumes from it. To publish a table's rows, the
// publisher takes a snapshot, publishes the trail up to the snapshot's position, and only then sends the
// rows. Later changes therefore need no filtering. Changes are skipped only before the first snapshot, or
// after the position in the trail was lost.

#include "publish/publisher.h"

#include <algorithm>
#include <map>
#include <set>
#include <stop_token>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "publish/event_writer.h"
#include "publish/published.h"
#include "trail/trail_reader.h"

namespace tandem {
namespace {

// Well inside the minute that Kafka gives a transaction.
constexpr Duration longest_open_events = 15s;
constexpr uint64_t snapshot_chunk_bytes = 32 * mebibyte;

// Whether a change that rewrites a table is only about columns outside its key.
bool keeps_keys(const SchemaChange& change, const CapturedTable& table) {
  bool has_column = false;
  for (const Alteration& alteration : change.alterations) {
    if (alteration.kind() != ObjectKind::column || alteration.latest().table_id != table.schema.id) continue;
    const auto column = table.schema.find_column(alteration.latest().part);
    if (column && std::ranges::count(table.schema.key, *column) > 0) return false;
    has_column = true;
  }
  return has_column && !table.schema.key.empty();
}

class Publisher : private ChangeSink {
 public:
  Publisher(const PublisherSettings& settings, Trail trail, TrailView& view, EventOutlet& outlet,
            CaptureLink& link, ProgressBoard& board, Clock& clock, std::stop_token stop)
      : settings_(settings),
        trail_(std::move(trail)),
        view_(view),
        outlet_(outlet),
        link_(link),
        board_(board),
        clock_(clock),
        stop_(std::move(stop)) {}

  [[noreturn]] void run() {
    open();
    while (true) {
      const uint64_t seen = link_.wakeups.count();
      // In this order: a table is in the manifest before its changes are in the trail.
      reader_->refresh();
      const std::optional<uint64_t> digest = settings_.goal_digest();
      follow_manifest();
      if (!passes_over_changes_) publish_through(std::nullopt);
      follow_manifest();
      if (digest != settled_on_) {
        settled_on_ = digest;
        if (!read_new_tables()) settled_on_.reset();
      }
      if (has_unsent_ || (published_.position > committed_ && idle_interval_.due())) deliver();
      if (probe_interval_.due() && !std::exchange(has_delivered_, false)) probe_outlet();
      board_.update([&](StageProgress& progress) {
        progress.position = published_.position;
        progress.settled_on = settled_on_;
      });
      clock_.wait(link_.wakeups, seen, 100ms, stop_);
    }
  }

 private:
  void open() {
    const SegmentHeader oldest = trail_.oldest_segment();
    const std::optional<Published> stored = Published::decode(outlet_.open());
    const bool has_lost_track =
        stored && (stored->trail_id != oldest.trail_id || stored->position < oldest.start.position);
    if (has_lost_track && !settings_.recopy_requests().everything) {
      throw operator_error(
          fmt::format("the events have reached position {}, but the trail {}", stored->position.to_string(),
                      stored->trail_id != oldest.trail_id ? "has been set up anew"
                                                          : "starts at " + oldest.start.position.to_string()),
          fmt::format("have the consumers empty their tables, and publish all rows again with `tandem recopy "
                      "{} --all`",
                      publish_.name));
    }
    published_ = stored && !has_lost_track ? *stored : Published{oldest.trail_id, oldest.start.position};
    has_lost_track_ = has_lost_track;
    passes_over_changes_ = has_lost_track || (!stored && publish_.takes_snapshot);
    reader_.emplace(trail_, published_.position);
    board_.update([](StageProgress& progress) { progress.connected = true; });
  }

  // An idle publisher would not otherwise notice that the brokers are gone. The wait for them counts as lag.
  void probe_outlet() {
    board_.update([&](StageProgress& progress) { progress.heard_at_us = clock_.wall_time_us(); });
    outlet_.probe();
    board_.update([](StageProgress& progress) { progress.heard_at_us.reset(); });
  }

  void follow_manifest() {
    if (auto manifest = view_.next_manifest(); manifest && *manifest != manifest_) {
      manifest_ = std::move(*manifest);
      unsettle();
    }
  }

  // New snapshots may be due, so commands that wait for this stage must wait for those too.
  void unsettle() {
    settled_on_.reset();
    board_.update([](StageProgress& progress) { progress.settled_on.reset(); });
  }

  void publish_through(std::optional<Position> limit) {
    while (const TransactionHeader* transaction = reader_->next_transaction(limit)) {
      throw_if_stopped(stop_);
      const uint64_t sent_before = std::exchange(published_.further_changes, 0);
      events_.begin(*transaction);
      rules_.begin(*transaction);
      for (uint64_t number = 1; const Change* change = reader_->next_change(); ++number) {
        events_.set_muted(number <= sent_before);
        if (!passes_over_changes_ || change->is_note()) rules_.add(*change);
        if (number % 1024 != 0 || number <= sent_before || !has_unsent_ ||
            clock_.elapsed() - unsent_since_ < longest_open_events)
          continue;
        published_.further_changes = number;
        deliver();
        published_.further_changes = 0;
        note_unsent();
      }
      rules_.commit();
      events_.set_muted(false);
      events_.commit();
      ++traffic_.transactions;
      published_.position = transaction->position;
      if (has_unsent_ && clock_.elapsed() - unsent_since_ > 2s) deliver();
    }
    if (published_.further_changes == 0) published_.position = reader_->position();
  }

  // The sink behind the rules. Only add() matters: publish_through() tells `events_` where transactions begin
  // and end.
  void begin(const TransactionHeader& /*header*/) override {}
  void commit() override {}

  void add(const Change& change) override {
    if (change.operation == Operation::ddl) return forget_rows_of(SchemaChange::of(change));
    if (change.operation == Operation::sequence || change.is_bare_tombstone) return;
    note_unsent();
    events_.add(change);
    ++traffic_.changes;
  }

  // Makes each rewritten table due for a new snapshot, by spoiling its stored revision. ~revision means that
  // only values have changed; a random number means that rows may have gone too.
  void forget_rows_of(const SchemaChange& change) {
    for (const CapturedTable& table : manifest_.tables) {
      const auto known = published_.revisions.find(table.membership);
      if (!change.rewritten.contains(table.schema.id) || known == published_.revisions.end()) continue;
      const bool was_whole = known->second == table.revision || known->second == ~table.revision;
      known->second = was_whole && keeps_rows(change, table) ? ~table.revision : random_number();
      unsettle();
    }
  }

  bool keeps_rows(const SchemaChange& change, const CapturedTable& table) const {
    const auto gives_key = [](const MapRule& map) { return !map.key.empty(); };
    if (publish_.rules.has_conditions() || std::ranges::any_of(publish_.rules.maps, gives_key)) return false;
    return keeps_keys(change, table) ||
           (change.alterations.empty() && settings_.source.dialect.unnamed_rewrite_keeps_rows);
  }

  // Whether consumers may hold rows that no event has deleted: the trail has a gap, the rules have changed,
  // or the topic was another table's.
  bool may_have_stale_rows(const CapturedTable& table) const {
    const auto noted = [&](uint64_t key, uint64_t otherwise) {
      const auto found = published_.revisions.find(key);
      return found == published_.revisions.end() ? otherwise : found->second;
    };
    const uint64_t revision = noted(table.membership, table.revision);
    const auto is_first_in_topic = [&](const CapturedTable& other) {
      return other.schema.name == table.schema.name &&
             other.membership == noted(Published::topic_key(table), table.membership);
    };
    return has_lost_track_ || (revision != table.revision && revision != ~table.revision) ||
           !table.rules.gives_same_rows_as({noted(Published::rules_key(table), table.rules.written),
                                            noted(Published::effect_key(table), table.rules.effect)}) ||
           std::ranges::none_of(manifest_.tables, is_first_in_topic);
  }

  void require_own_topics() {
    std::map<std::string, TableName> names;
    for (const CapturedTable& table : manifest_.tables) {
      const std::string topic = events_.topic_of(table.schema.name);
      if (const TableName& first = names.try_emplace(topic, table.schema.name).first->second;
          publish_.kafka && first != table.schema.name) {
        throw usage_error(fmt::format("{} and {} would share the topic {}", first.to_string(),
                                      table.schema.name.to_string(), topic),
                          "give one another name with `to` in a map");
      }
    }
  }

  void note_unsent() {
    if (!std::exchange(has_unsent_, true)) unsent_since_ = clock_.elapsed();
  }

  void deliver() {
    // If the rules have dropped changes, the manifest must record that before the position passes them.
    follow_manifest();
    outlet_.commit(published_.encode());
    has_unsent_ = false;
    has_delivered_ = true;
    committed_ = published_.position;
    board_.update([&](StageProgress& progress) {
      progress.position = committed_;
      progress.traffic += std::exchange(traffic_, {});
    });
    // Writing the cursor costs two syncs, so it is done now and then, or at once if that may free a segment.
    const uint64_t segment = reader_->segment_number();
    if (std::exchange(released_segment_, segment) != segment || release_interval_.due())
      trail_.write_cursor(publish_.name, committed_);
  }

  // Cascades are in no log, so their rows would get no events.
  void require_no_cascades(const Manifest& of_trail) const {
    for (const CapturedTable& parent : of_trail.tables) {
      for (const Cascade& cascade : parent.schema.cascades) {
        if (manifest_.find(cascade.child->id, {}) != nullptr) throw unpublished_cascade_error(cascade);
      }
    }
  }

  // Only a truncate can tell consumers of rows that went without an event. Returns whether to send one. If
  // the topic cannot keep it in order, throws unless the user asked for the new snapshot.
  bool tells_of_lost_rows(const CapturedTable& table, bool is_requested) {
    const std::string topic = events_.topic_of(table.schema.name);
    if (!is_requested) log::warning("the events may lack changes to {}", table.schema.name.to_string());
    if (outlet_.keeps_truncate_in_order(topic)) return true;
    if (is_requested) return false;
    throw operator_error(
        fmt::format("rows of {} may have gone without an event", table.schema.name.to_string()),
        fmt::format("have the consumers of {} empty the table, and run `tandem recopy {} {}{}`", topic,
                    publish_.name, shell_word(table.schema.name.to_string()), settings_.command_suffix));
  }

  // Publishes the snapshots that are due. Returns false if a table must wait for its schema changes to be
  // logged.
  bool read_new_tables() {
    const RecopyRequests requests = settings_.recopy_requests();
    const std::map<uint64_t, uint64_t> known = published_.revisions;
    const Manifest of_trail = trail_.read_durable_manifest().value_or(Manifest());
    require_no_cascades(of_trail);
    require_own_topics();
    const auto is_requested = [&](const CapturedTable& mapped) {
      const CapturedTable* captured = of_trail.find(mapped.schema.id, {});
      return requests.everything || requests.tables.contains(mapped.schema.name) ||
             (captured != nullptr && requests.tables.contains(captured->schema.name));
    };
    std::map<TableName, SharedSchema> emptied;
    for (const CapturedTable& mapped : manifest_.tables) {
      if ((may_have_stale_rows(mapped) || (known.contains(mapped.membership) && is_requested(mapped))) &&
          tells_of_lost_rows(mapped, is_requested(mapped))) {
        emptied[mapped.schema.name] = std::make_shared<const TableSchema>(mapped.schema);
      }
    }
    std::vector<CapturedTable> due;
    std::map<uint64_t, uint64_t> revisions = known;
    for (const CapturedTable& mapped : manifest_.tables) {
      const CapturedTable* captured = of_trail.find(mapped.schema.id, {});
      if (captured == nullptr) continue;
      if (mapped.schema.key.empty() && (publish_.kafka || publish_.prints_keys) &&
          keyless_.insert(mapped.membership).second) {
        log::warning("the events of {} have no key; give it one with key = [...] in a map",
                     captured->schema.name.to_string());
      }
      const auto found = known.find(mapped.membership);
      const bool is_outdated = found != known.end() && found->second != mapped.revision;
      if (is_requested(mapped) || emptied.contains(mapped.schema.name) || is_outdated ||
          (publish_.takes_snapshot && found == known.end())) {
        due.push_back(*captured);
        due.back().revision = mapped.revision;

      } else {
        revisions[mapped.membership] = mapped.revision;
      }
    }
    if (std::ranges::count(due, not_logged_yet, &CapturedTable::as_of) > 0) return false;
    published_.revisions = std::move(revisions);
    if (!due.empty()) read_tables(due, emptied);
    // Recorded only after the snapshots, so that a truncate is still known to be due after a crash.
    for (const CapturedTable& table : manifest_.tables) {
      published_.revisions[Published::rules_key(table)] = table.rules.written;
      published_.revisions[Published::effect_key(table)] = table.rules.effect;
      if (may_have_stale_rows(table) || !known.contains(Published::topic_key(table)))
        published_.revisions[Published::topic_key(table)] = table.membership;
    }
    std::set<uint64_t> memberships;
    for (const CapturedTable& table : manifest_.tables)
      memberships.insert({table.membership, Published::rules_key(table), Published::effect_key(table)});
    std::erase_if(published_.revisions, [&](const auto& entry) {
      return !memberships.contains(entry.first) && !Published::is_topic_key(entry.first);
    });
    passes_over_changes_ = has_lost_track_ = false;
    if (!due.empty() || published_.revisions != known) deliver();
    settings_.forget_requests(requests);
    return true;
  }

  void read_tables(const std::vector<CapturedTable>& tables,
                   const std::map<TableName, SharedSchema>& emptied) {
    CopyProgress copy{.tables = tables.size()};
    board_.update([&](StageProgress& progress) { progress.copy = copy; });
    const auto source = settings_.open_source();
    const auto snapshot = source->snapshots().take_snapshot();
    log::info("publishing the rows of {} as of position {}", counted(tables.size(), "table"),
              snapshot->position().to_string());
    catch_up_with(snapshot->position());
    const RuleChain rules = settings_.rules();
    std::vector<std::vector<Chunk>> chunks;
    for (const CapturedTable& table : tables)
      chunks.push_back(snapshot->split(table.stored_schema(), snapshot_chunk_bytes));
    const auto reader = snapshot->open_reader(stop_);
    events_.begin_snapshot(snapshot->position());
    for (const auto& [name, schema] : emptied) events_.add_truncate(schema);
    for (const CapturedTable& table : tables) published_.revisions[table.membership] = ~table.revision;
    // A table counts as done only once EventWriter has sent its last row, which it holds until the next
    // arrives.
    std::map<uint64_t, uint64_t> read;
    const auto count_as_done = [&] {
      for (const auto& [membership, revision] : std::exchange(read, {}))
        published_.revisions[membership] = revision;
    };
    for (const CapturedTable& table : tables) {
      RowTransform transform(rules, table.stored_schema(), table.stored_aliases(),
                             {snapshot->position(), clock_.wall_time_us()});
      TableSchema schema = transform.schema();
      schema.name = transform.placement().target;
      const auto shared = std::make_shared<const TableSchema>(std::move(schema));
      const auto take = [&](Row stored) {
        const Row row = transform.pass(stored);
        if (!row.empty()) {
          note_unsent();
          events_.add_read(shared, row);
          count_as_done();
          ++copy.rows;
        }
        if (!has_unsent_ || clock_.elapsed() - unsent_since_ < 1s) return;
        deliver();
        board_.update([&](StageProgress& progress) { progress.copy = copy; });
      };
      for (const Chunk& chunk : chunks[copy.tables_done]) reader->read(table.stored_schema(), chunk, take);
      read[table.membership] = table.revision;
      copy.fraction_done = static_cast<double>(++copy.tables_done) / static_cast<double>(copy.tables);
    }
    events_.end_snapshot();
    count_as_done();
    board_.update([](StageProgress& progress) { progress.copy.reset(); });
  }

  void catch_up_with(Position position) {
    link_.raise_demand(position);
    for (uint64_t seen = link_.wakeups.count();; seen = link_.wakeups.count()) {
      reader_->refresh();
      follow_manifest();
      publish_through(position);
      // Deliver as we go, to release segments: a full trail could otherwise never reach the snapshot's
      // position.
      if (has_unsent_ || reader_->segment_number() != released_segment_) deliver();
      if (published_.position >= position) return;
      clock_.wait(link_.wakeups, seen, 100ms, stop_);
    }
  }

  const PublisherSettings& settings_;
  const PublishConfig& publish_ = settings_.config;
  Trail trail_;
  TrailView& view_;
  EventOutlet& outlet_;
  CaptureLink& link_;
  ProgressBoard& board_;
  Clock& clock_;
  std::stop_token stop_;
  EventWriter events_{publish_.format, settings_.source, outlet_, clock_};

  // The manifest after the publisher's rules.
  Manifest manifest_;
  Published published_;
  bool has_lost_track_ = false;
  bool passes_over_changes_ = false;

  ChangeSink& rules_ = view_.in_front_of(*this);
  std::optional<uint64_t> settled_on_;
  std::set<uint64_t> keyless_;
  std::optional<TrailReader> reader_;
  bool has_unsent_ = false;
  // Since the last delivery.
  Traffic traffic_;
  Duration unsent_since_{};
  Position committed_;
  uint64_t released_segment_ = 0;
  Interval idle_interval_{clock_, 2s};
  Interval probe_interval_{clock_, 1s};
  // Since `probe_interval_` was last due.
  bool has_delivered_ = false;
  Interval release_interval_{clock_, 1s};
};

}  // namespace

Error unpublished_cascade_error(const Cascade& cascade) {
  return usage_error(
      fmt::format(
          "a foreign key changes rows of {}, which the source's log leaves out, so that would get no events",
          cascade.child->name.to_string()),
      "leave that table out with exclude, or make its foreign key RESTRICT and let the application change "
      "the rows");
}

void publish_trail(const PublisherSettings& settings, Trail trail, TrailView& view, EventOutlet& outlet,
                   CaptureLink& link, ProgressBoard& board, Clock& clock, const std::stop_token& stop) {
  Publisher(settings, std::move(trail), view, outlet, link, board, clock, stop).run();
}

}  // namespace tandem
