#include "verify/feeds.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "trail/trail_reader.h"

namespace tandem {
namespace {

constexpr uint64_t most_gathered_rows = 20'000;
constexpr uint64_t most_trail_changes = 1'000'000;
constexpr uint64_t most_active_rows = 200'000;

class TrailFeed : public Feed {
 public:
  TrailFeed(Trail trail, Position start, std::optional<std::string> cursor,
            std::vector<std::string> excluded_users, Translate translate)
      : trail_(std::move(trail)),
        position_(start),
        cursor_(std::move(cursor)),
        excluded_users_(std::move(excluded_users)),
        translate_(std::move(translate)) {
    hold_trail();
  }
  TrailFeed(const TrailFeed&) = delete;
  TrailFeed& operator=(const TrailFeed&) = delete;

  ~TrailFeed() override {
    try {
      if (cursor_) trail_.remove_cursor(*cursor_);
    } catch (const Error& error) {
      log::write(log::Level::warning, error.what());
    }
  }

  Backlog gather(Sample& sample, std::optional<Position> applied) override {
    if (!applied || *applied <= position_) return Backlog::none;
    const Position oldest = trail_.oldest_segment().start.position;
    Backlog backlog = oldest > position_ ? Backlog::skipped : Backlog::none;
    TrailReader reader(trail_, std::max(position_, oldest));
    const bool is_sampling = sample.rows_per_table().has_value();
    uint64_t changes = 0;
    while (changes < most_trail_changes) {
      const TransactionHeader* transaction = reader.next_transaction(applied);
      if (transaction == nullptr) break;
      const bool is_wanted = !is_excluded(*transaction);
      for (const Change* change = reader.next_change(); change != nullptr; change = reader.next_change()) {
        if (is_wanted) sample.add(translate_(*change));
        if (++changes >= most_trail_changes && is_sampling) break;
      }
    }
    if (changes >= most_trail_changes) backlog = is_sampling ? Backlog::skipped : Backlog::left;
    position_ = backlog == Backlog::left ? reader.position() : *applied;
    hold_trail();
    return backlog;
  }

 private:
  bool is_excluded(const TransactionHeader& transaction) const {
    const auto user = transaction.provenance.attributes.find("user");
    return user != transaction.provenance.attributes.end() &&
           std::ranges::count(excluded_users_, user->second) > 0;
  }

  void hold_trail() {
    if (cursor_) trail_.write_cursor(*cursor_, position_);
  }

  Trail trail_;
  Position position_;
  std::optional<std::string> cursor_;
  std::vector<std::string> excluded_users_;
  Translate translate_;
};

class LogFeed : public Feed {
 public:
  LogFeed(std::unique_ptr<LogProbe> log, Translate translate)
      : log_(std::move(log)), translate_(std::move(translate)) {}

  Backlog gather(Sample& sample, std::optional<Position> /*applied*/) override {
    return log_->read(sample.rows_per_table().has_value(),
                      [&](const Change& change) { sample.add(translate_(change)); });
  }

 private:
  std::unique_ptr<LogProbe> log_;
  Translate translate_;
};

class ActivityFeed : public Feed {
 public:
  ActivityFeed(Watchlist& tables, ChangeProbe& primary, ChangeProbe& reader)
      : tables_(tables), primary_(primary), reader_(reader) {}

  Backlog gather(Sample& sample, std::optional<Position> /*applied*/) override {
    auto counts = primary_.write_counts();
    const uint64_t most_keys = sample.rows_per_table().value_or(most_active_rows);
    Backlog backlog = Backlog::none;
    for (const auto& entry : tables_.choice().tables()) {
      const uint64_t id = entry.second.schema.id;
      Seen& seen = seen_[entry.first];
      if (seen.id != id) seen = {id};
      if (counts && std::exchange(seen.writes, (*counts)[id]) == (*counts)[id]) continue;
      const Watched table = tables_.find(entry.first);
      if (!table || !table->can_look_up) continue;
      std::vector<OwnedRow> keys;
      const ActivityProbe probe{table->modified, most_keys, !sample.rows_per_table()};
      if (!tables_.attempt(entry.first,
                           [&] { keys = reader_.recent_keys(table->pair.schema(), probe, seen.cursor); })) {
        seen = {};
      }
      for (const OwnedRow& key : keys) sample.add_key(table, key.view());
      if (keys.size() == most_keys) backlog = Backlog::skipped;
    }
    return backlog;
  }

 private:
  struct Seen {
    uint64_t id = 0;
    uint64_t writes = 0;
    std::string cursor;
  };

  Watchlist& tables_;
  ChangeProbe& primary_;
  ChangeProbe& reader_;
  std::map<TableName, Seen> seen_;
};

}  // namespace

bool Sample::add(const Change& change) {
  const Watched table = tables_.find(change.table().name);
  if (!table || !table->can_look_up) return false;
  bool are_found = true;
  const TableSchema& schema = table->pair.schema();
  const bool is_key = !table->pair.has_computed_key();
  for (const Row image : {change.before, change.after}) {
    if (image.empty()) continue;
    values_.clear();
    for (size_t at = 0; at < (is_key ? schema.key.size() : schema.columns.size()); ++at) {
      const auto logged = change.table().find_column(schema.columns[is_key ? schema.key[at] : at].name);
      values_.push_back(logged && !image[*logged].is_large() ? image[*logged] : Value());
    }
    add_row(table, values_, is_key);
    are_found = are_found && can_find_by(values_);
  }
  return are_found;
}

void Sample::add_row(const Watched& table, Row row, bool is_key) {
  if (is_key && !can_find_by(row)) return;
  uint64_t hash = salt_;
  for (const Value& value : row) hash = checksum(value.content(), hash) + 1;
  std::map<uint64_t, OwnedRow>& rows = rows_[{table, is_key}];
  const bool is_full = rows_per_table_ && rows.size() >= *rows_per_table_;
  if ((is_full && hash > rows.rbegin()->first) || !rows.try_emplace(hash, row).second) return;
  if (is_full) rows.erase(std::prev(rows.end()));
  if (!rows_per_table_ && ++size_ >= most_gathered_rows) hand_over();
}

void Sample::hand_over() {
  size_ = 0;
  for (auto& [kind, by_hash] : std::exchange(rows_, {})) {
    std::vector<OwnedRow> rows;
    rows.reserve(by_hash.size());
    for (auto& [hash, row] : by_hash) rows.push_back(std::move(row));
    take_(kind.first, std::move(rows), kind.second);
  }
}

std::unique_ptr<Feed> make_trail_feed(const Trail& trail, Position start, std::optional<std::string> cursor,
                                      std::vector<std::string> excluded_users, Translate translate) {
  return std::make_unique<TrailFeed>(trail, start, std::move(cursor), std::move(excluded_users),
                                     std::move(translate));
}

std::unique_ptr<Feed> make_log_feed(std::unique_ptr<LogProbe> log, Translate translate) {
  return std::make_unique<LogFeed>(std::move(log), std::move(translate));
}

std::unique_ptr<Feed> make_activity_feed(Watchlist& tables, ChangeProbe& primary, ChangeProbe& reader) {
  return std::make_unique<ActivityFeed>(tables, primary, reader);
}

}  // namespace tandem
