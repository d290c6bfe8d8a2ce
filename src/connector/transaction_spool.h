#pragma once

#include <cstdint>
#include <functional>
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

  // Frees the memory of a transaction that may not be heard of for a while.
  void park();

  // Hands over each message, with its type first.
  void scan(const std::function<void(std::string_view)>& take);
  void clear();

 private:
  struct Start {
    uint32_t subtransaction;
    uint64_t offset;
  };

  // Returns where `size` more bytes go.
  uint64_t extend_file(size_t size);

  FileSystem& files_;
  const std::string& directory_;
  std::unique_ptr<File> file_;
  uint64_t file_size_ = 0;
  std::string tail_;
  // Where each newest-so-far subtransaction first appears. Ids are handed out in order, so at the time
  // of a rollback, everything from the first id at or after the one rolled back is inside it.
  std::vector<Start> starts_;
  // Writes the last tail while the next is filled.
  BackgroundTask writing_;
};

}  // namespace tandem
