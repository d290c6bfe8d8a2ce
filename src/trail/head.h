#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/file_system.h"
#include "model/position.h"

namespace tandem {

// The end of a trail's synced part. Readers stop here. For recovery, a bad block before it is damage, and a
// bad block after it is an unfinished write.
struct Head {
  uint64_t segment = 0;
  uint64_t offset = 0;
  Position position;
};

// The file has three slots. persist() syncs two of them in turn, so that a torn write leaves the other whole.
// announce() writes the third after every group commit and never syncs it, so readers see new data without
// waiting for a second sync.
class HeadFile {
 public:
  HeadFile(std::unique_ptr<File> file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  // The furthest head that any whole slot holds.
  Head read();
  void announce(const Head& head);
  void persist(const Head& head);
  // Call after read() and before persist(): the last writer may have left its slot unsynced.
  void sync_again();

  static std::string initial_contents(const Head& head);

 private:
  std::optional<Head> decode_slot(std::string_view contents, size_t slot) const;

  std::unique_ptr<File> file_;
  std::string path_;
  size_t older_synced_slot_ = 0;
};

}  // namespace tandem
