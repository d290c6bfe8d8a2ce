#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <set>
#include <stop_token>
#include <vector>

#include "apply/router.h"
#include "base/units.h"
#include "trail/trail_reader.h"

namespace tandem {

struct ApplierSettings {
  std::vector<Destination> destinations;
  // Transactions to pass over.
  std::set<Position> skipped;
  // Stores how far the destinations have come, inside the transaction that brings them there.
  std::function<void(Position)> record_progress;
  // A batch is sent in parts of this size, and the target works on one while the next is folded.
  uint64_t part_bytes = 12 * mebibyte;
  // Leaves out the set-based path, which is then held to this one's result in tests.
  bool row_by_row = false;
};

// Writes a trail's transactions to a target exactly once, whole and in order. For one thread.
//
// A batch of whole transactions is folded and written as sets. If the target refuses it, the batch is
// halved until one transaction is left, and that is written row by row. Only this last, simple path
// declares a conflict, so the fast one never has to explain itself.
class Applier {
 public:
  // `target` must outlive it. The destinations stand at `position`, or later by their copies.
  Applier(Target& target, WriterPermit permit, Trail trail, Position position, ApplierSettings settings,
          std::stop_token stop);

  // Takes in what has been added to the trail.
  void refresh() { reader_.refresh(); }

  // Works on the next batch, of transactions no later than `limit`. Returns false if there are none.
  // Throws Conflict, with everything before that transaction committed.
  bool apply_next(std::optional<Position> limit = std::nullopt);

  // The target has every change up to here.
  Position position() const { return reader_.position(); }
  // The same as the target records it, which lags while there is nothing to write.
  Position recorded_position() const { return recorded_; }
  // The trail's segment in which that position lies.
  uint64_t recorded_segment() const { return recorded_segment_; }

 private:
  void record_position();
  void apply_as_sets(size_t most_transactions, std::optional<Position> limit);
  void apply_as_rows(std::optional<Position> limit);
  void write_row(Router::Route& route, const TransactionHeader& transaction, const Change& change);
  const TransactionHeader* next_transaction(std::optional<Position> limit);
  const Change* next_change();
  void begin();
  void write_batches();
  void drop_batches();
  void commit();
  void rewind(Position position);

  Target& target_;
  WriterPermit permit_;
  ApplierSettings settings_;
  std::stop_token stop_;
  TrailReader reader_;
  Arena arena_;
  Router router_;
  std::vector<Router::Route*> batched_;

  bool in_transaction_ = false;
  bool skipping_ = false;
  Position recorded_;
  uint64_t recorded_segment_;
  size_t transactions_read_ = 0;
  // While bisecting: how many of the next transactions are known to hold a failure.
  size_t suspects_ = 0;
  // Starts small after a failure and doubles, so that frequent ones do not each cost a full batch.
  size_t most_transactions_ = std::numeric_limits<size_t>::max();
};

}  // namespace tandem
