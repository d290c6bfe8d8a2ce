#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "verify/watchlist.h"

namespace tandem {

class Trail;

// The rows that a round will look at. Each distinct row of a table has the same chance, however often it
// changed.
class Sample {
 public:
  // Receives keys or, if the key is computed, whole rows.
  using Take = std::function<void(const Watched&, std::vector<OwnedRow> rows, bool are_keys)>;

  // Without `rows_per_table`, it calls `take` whenever it has gathered many rows. `tables` must outlive it.
  Sample(Watchlist& tables, std::optional<uint64_t> rows_per_table, Take take)
      : tables_(tables), rows_per_table_(rows_per_table), take_(std::move(take)) {}

  std::optional<uint64_t> rows_per_table() const { return rows_per_table_; }
  // Returns false if the change's rows cannot be looked up, as when it lacks their key.
  bool add(const Change& change);
  void add_key(const Watched& table, Row key) { add_row(table, key, true); }
  void hand_over();

 private:
  void add_row(const Watched& table, Row row, bool is_key);

  Watchlist& tables_;
  std::optional<uint64_t> rows_per_table_;
  Take take_;
  // The sample keeps the rows with the lowest salted hashes.
  uint64_t salt_ = random_number();
  std::map<std::pair<Watched, bool>, std::map<uint64_t, OwnedRow>> rows_;
  uint64_t size_ = 0;
  std::vector<Value> values_;
};

// One way to learn which rows have changed.
class Feed {
 public:
  virtual ~Feed() = default;
  // Adds the rows that changed since the last call. `applied` is the target's position, if an apply writes
  // it.
  virtual Backlog gather(Sample& sample, std::optional<Position> applied) = 0;
};

// Gives a change the table's name in the trail, and the columns that are compared.
using Translate = std::function<Change(const Change&)>;

// Starts after `start`. With a `cursor`, it keeps the trail from being pruned for as long as it lives.
std::unique_ptr<Feed> make_trail_feed(const Trail& trail, Position start, std::optional<std::string> cursor,
                                      std::vector<std::string> excluded_users, Translate translate);
std::unique_ptr<Feed> make_log_feed(std::unique_ptr<LogProbe> log, Translate translate);
// Asks `primary` which tables were written, and `reader` for their recent keys. All must outlive the feed.
std::unique_ptr<Feed> make_activity_feed(Watchlist& tables, ChangeProbe& primary, ChangeProbe& reader);

}  // namespace tandem
