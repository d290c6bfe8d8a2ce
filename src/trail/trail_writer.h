#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "base/background_task.h"
#include "model/change.h"
#include "trail/trail.h"

namespace tandem {

// Appends transactions to a trail. The caller makes sure that there is one writer at a time.
// After any exception, destroy the writer: the next writer truncates what this one left unfinished.
class TrailWriter : public ChangeSink {
 public:
  // Recovers the trail, which must exist. A segment ends at the first sync() past `segment_bytes`.
  TrailWriter(Trail trail, uint64_t segment_bytes);

  void begin(const TransactionHeader& header) override;
  void add(const Change& change) override;
  void commit() override;

  // Makes what was committed durable and visible to readers, and notes that the source has nothing
  // else up to `reached`. Not inside a transaction.
  void sync(const Checkpoint& reached);

  // Syncs the head, and returns a position that is safe to acknowledge upstream: from now on, recovery
  // reports damage at or before it instead of truncating there.
  Position persist();

  const Checkpoint& synced() const { return synced_; }
  // Grows by what is written, and lets a caller track the trail's size without asking the disk.
  uint64_t bytes_written() const { return bytes_written_; }
  // Before compression.
  uint64_t bytes_buffered() const { return records_.size(); }

 private:
  void recover();
  void start_next_segment();
  uint64_t number_of(const SharedSchema& schema);
  void append(std::string_view bytes);
  void write_full_block();
  void end_records_block();
  void add_block(BlockKind kind, std::string_view payload);
  void write_blocks();
  Head head() const { return {segment_.number, offset_, synced_.position}; }

  Trail trail_;
  uint64_t segment_bytes_;
  HeadFile head_file_;
  SegmentHeader segment_;
  std::optional<BlockCipher> cipher_;
  std::unique_ptr<File> file_;
  uint64_t offset_ = 0;
  std::atomic<uint64_t> bytes_written_ = 0;

  std::string records_;
  std::string blocks_;
  std::string scratch_;
  // Holding the schemas keeps their addresses from being used again.
  std::unordered_map<SharedSchema, uint64_t> schema_numbers_;
  uint64_t next_schema_number_ = 0;

  Checkpoint synced_;
  Position last_position_;
  bool in_transaction_ = false;
  bool head_persisted_ = false;
  // Set while a write or sync is under way, so that it stays set if one fails.
  bool broken_ = false;

  // Inside a long transaction, one block is compressed and written while the next is filled. The background
  // task then owns the file, `blocks_` and `offset_`.
  size_t blocks_of_transaction_ = 0;
  std::string full_block_;
  BackgroundTask task_;
};

}  // namespace tandem
