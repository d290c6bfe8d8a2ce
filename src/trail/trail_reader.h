#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/change.h"
#include "trail/record.h"
#include "trail/trail.h"

namespace tandem {

// The requested changes have been deleted, since no cursor held them.
struct TrailPruned : Error {
  using Error::Error;
};

// Reads the synced transactions of a trail in order, holding one record in memory at a time.
// Damage throws; nothing is ever passed over. Not thread-safe.
class TrailReader {
 public:
  // Starts after `position`. Throws if the trail no longer reaches back that far.
  TrailReader(Trail trail, Position position);

  // Goes back, or ahead, to just after `position`.
  void seek(Position position);

  // The reader stops at the end that the trail had when it was opened or last refreshed.
  void refresh();
  Position end_position() const { return end_.position; }

  // Moves to the next transaction, past whatever is left of the current one. Null at the end, or if the next
  // lies after `limit`. position() may pass `limit`, but only over a stretch without commits.
  const TransactionHeader* next_transaction(std::optional<Position> limit = std::nullopt);
  // The next change of the current transaction, or null at its commit. A schema that is equal to an
  // earlier one has the same address, for as long as the reader lives.
  const Change* next_change();
  // Makes the transaction that was last returned the next one again. Cheap unless it is long.
  void put_back();
  // The schema that next_change() gives for one that is equal to `table`.
  const SharedSchema& intern(const TableSchema& table);

  // Every commit at or before it has been read in full.
  Position position() const { return position_; }
  // The last checkpoint passed. It lies before the current transaction.
  const Checkpoint& checkpoint() const { return checkpoint_; }
  uint64_t segment_number() const { return segment_->header().number; }

 private:
  bool next_record();
  bool read_block();
  bool enter_next_segment();
  uint64_t segment_end();
  void learn_schema();
  const SharedSchema& intern(ByteReader encoded);

  Trail trail_;
  HeadFile head_file_;
  Head end_;
  std::unique_ptr<SegmentReader> segment_;
  // The last position seen, and the last checkpoint, which is where the next segment must start.
  Position scanned_;
  Checkpoint checkpoint_;
  Position position_;

  std::string buffer_;
  size_t consumed_ = 0;
  std::string_view record_;

  std::map<std::string, SharedSchema> schemas_by_encoding_;
  std::vector<const SharedSchema*> schemas_by_number_;

  enum class Place { between, before_begin, inside } place_ = Place::between;
  TransactionHeader header_;
  // Where the current transaction starts, while that is still in the buffer.
  std::optional<size_t> first_change_at_;
  Position position_before_;
  ChangeDecoder changes_;
};

}  // namespace tandem
