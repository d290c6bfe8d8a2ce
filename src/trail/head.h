#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/file_system.h"
#include "model/position.h"

namespace tandem {

// The end of a trail's synced part. It tells readers how far they may go, and tells recovery damage
// from a torn tail.
struct Head {
  uint64_t segment = 0;
  uint64_t offset = 0;
  Position position;
};

// The file has three slots. Two take turns at being synced, so that one is always whole. The third is
// written after every group commit and never synced, which saves a second sync on the way to readers.
class HeadFile {
 public:
  HeadFile(std::unique_ptr<File> file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  // The furthest head that any whole slot holds.
  Head read();
  void announce(const Head& head);
  void persist(const Head& head);
  // After read() and before persist(), since the last writer may have left its slot unsynced.
  void sync_again();

  static std::string initial_contents(const Head& head);

 private:
  std::optional<Head> decode_slot(std::string_view contents, size_t slot) const;

  std::unique_ptr<File> file_;
  std::string path_;
  size_t older_synced_slot_ = 0;
};

}  // namespace tandem
