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
  // Keys or, where they are computed, whole rows.
  using Take = std::function<void(const Watched&, std::vector<OwnedRow> rows, bool are_keys)>;

  // With no limit, it hands rows over whenever it has gathered many. `tables` must outlive it.
  Sample(Watchlist& tables, std::optional<uint64_t> rows_per_table, Take take)
      : tables_(tables), rows_per_table_(rows_per_table), take_(std::move(take)) {}

  std::optional<uint64_t> rows_per_table() const { return rows_per_table_; }
  // Returns false if its rows cannot be found by what it shows.
  bool add(const Change& change);
  void add_key(const Watched& table, Row key) { add_row(table, key, true); }
  void hand_over();

 private:
  void add_row(const Watched& table, Row row, bool is_key);

  Watchlist& tables_;
  std::optional<uint64_t> rows_per_table_;
  Take take_;
  // Those with the lowest hashes stay.
  uint64_t salt_ = random_number();
  std::map<std::pair<Watched, bool>, std::map<uint64_t, OwnedRow>> rows_;
  uint64_t size_ = 0;
  std::vector<Value> values_;
};

// One way to learn which rows have changed.
class Feed {
 public:
  virtual ~Feed() = default;
  // Adds those since the last call. `applied` is where an apply's target stands.
  virtual Backlog gather(Sample& sample, std::optional<Position> applied) = 0;
};

// Gives a change the table's name in the trail, and the columns that are compared.
using Translate = std::function<Change(const Change&)>;

// Starts after `start`. With a `cursor`, it keeps the trail from being pruned for as long as it lives.
std::unique_ptr<Feed> make_trail_feed(const Trail& trail, Position start, std::optional<std::string> cursor,
                                      std::vector<std::string> excluded_users, Translate translate);
std::unique_ptr<Feed> make_log_feed(std::unique_ptr<LogProbe> log, Translate translate);
// It asks `primary` which tables were written, and reads them through `reader`. All must outlive it.
std::unique_ptr<Feed> make_activity_feed(Watchlist& tables, ChangeProbe& primary, ChangeProbe& reader);

}  // namespace tandem
