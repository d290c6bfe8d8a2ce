#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "model/owned_row.h"

namespace tandem {

// A row that may differ.
struct Suspect {
  uint64_t id = 0;
  // Empty for a table with no key, or if the key is too large to keep.
  OwnedRow key;
};

// The hashes of one side's rows, added in any order and partitioned by id, so that the two sides can be
// matched one part at a time. All but a few megabytes go to a scratch file. Not thread-safe.
class RowHashes {
 public:
  // `files` must outlive it.
  RowHashes(FileSystem& files, std::string scratch_directory)
      : files_(files), directory_(std::move(scratch_directory)) {}

  // `key_columns` are positions in `row`.
  void add(uint64_t id, uint64_t hash, Row row, const std::vector<size_t>& key_columns);
  uint64_t rows() const { return rows_; }

  // Calls `take` once for each id whose rows differ between `a` and `b`, in content or in number.
  static void find_suspects(RowHashes& a, RowHashes& b, const std::function<void(Suspect)>& take);

 private:
  struct Part {
    uint64_t rows = 0;
    uint64_t sum = 0;
    std::string tail;
    // Offsets and sizes in the file.
    std::vector<std::pair<uint64_t, size_t>> blocks;
  };

  std::string contents_of(size_t part);

  FileSystem& files_;
  std::string directory_;
  std::array<Part, 512> parts_;
  uint64_t rows_ = 0;
  std::unique_ptr<File> file_;
  uint64_t file_size_ = 0;
  std::string key_;
};

}  // namespace tandem
