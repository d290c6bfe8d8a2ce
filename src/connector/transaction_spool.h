#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/background_task.h"
#include "base/file_system.h"

namespace tandem {

// Holds one transaction's messages until its commit: in memory while they are few, then on disk.
class TransactionSpool {
 public:
  // Both must outlive the spool.
  TransactionSpool(FileSystem& files, const std::string& directory) : files_(files), directory_(directory) {}

  void add(char type, std::string_view body);

  // Says that the next message belongs to this subtransaction.
  void enter(uint32_t subtransaction);
  // Drops the messages of a subtransaction and of those inside it.
  void roll_back(uint32_t subtransaction);

  // Moves the buffered messages to disk, for a transaction that may get no more for a while.
  void park();

  // Passes each message to `take`, with its type as the first byte. It may stop after about `most_bytes`, and
  // returns the `offset` from which to go on.
  uint64_t scan(const std::function<void(std::string_view)>& take, uint64_t offset = 0,
                uint64_t most_bytes = std::numeric_limits<uint64_t>::max());
  void clear();
  uint64_t bytes() const { return file_size_ + tail_.size(); }

 private:
  struct Start {
    uint32_t subtransaction;
    uint64_t offset;
  };

  // Reserves `size` bytes at the end of the file, and returns their offset.
  uint64_t extend_file(size_t size);

  FileSystem& files_;
  const std::string& directory_;
  std::unique_ptr<File> file_;
  uint64_t file_size_ = 0;
  std::string tail_;
  // Where each subtransaction with a higher id than any before first appears. Ids are assigned in order, so
  // when N rolls back, all from the first id >= N on belongs to N or its children.
  std::vector<Start> starts_;
  // Writes the previous buffer to the file while `tail_` is filled again.
  BackgroundTask writing_;
};

}  // namespace tandem
