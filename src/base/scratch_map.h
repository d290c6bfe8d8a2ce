#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/file_system.h"

namespace tandem {

// A map of any size in bounded memory: entries are chained by bucket in a log, which spills to a scratch
// file. Not thread-safe.
class ScratchMap {
 public:
  // `files` must outlive the map.
  ScratchMap(FileSystem& files, std::string directory, size_t memory_bytes = 8 << 20)
      : files_(files), directory_(std::move(directory)), memory_bytes_(memory_bytes) {}

  void put(std::string_view key, std::string_view value);
  std::optional<std::string> get(std::string_view key);
  // Once for each put() so far, in order. `visit` may use the map.
  void for_each_key(const std::function<void(const std::string&)>& visit);
  bool empty() const { return newest_in_bucket_.empty(); }
  void clear();

 private:
  struct Entry {
    uint64_t older = 0;
    uint64_t end = 0;
    std::string key;
    std::string value;
  };

  Entry read_entry(uint64_t offset);
  std::string read(uint64_t offset, size_t size);

  FileSystem& files_;
  std::string directory_;
  size_t memory_bytes_;
  std::unordered_map<uint32_t, uint64_t> newest_in_bucket_;
  std::unique_ptr<File> file_;
  uint64_t file_size_ = 0;
  std::string tail_;
};

}  // namespace tandem
