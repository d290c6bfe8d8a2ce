#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/file_system.h"
#include "base/units.h"
#include "model/position.h"
#include "trail/trail_keys.h"

// A segment is a header and a run of blocks; see docs/internals/trail-format.md. This layer checksums,
// compresses and encrypts, and knows nothing of what the blocks mean.
namespace tandem {

constexpr size_t largest_block_bytes = 4 * mebibyte;

// The numbers are stored.
enum class BlockKind : uint8_t { records = 1, schema = 2, checkpoint = 3 };

struct SegmentHeader {
  uint64_t trail_id = 0;
  uint64_t number = 0;
  // The database that the trail's changes are read from.
  std::string origin;
  // Where the previous segment ended, or where the trail began.
  Checkpoint start;
  // Of the key that its blocks are encrypted with, or 0.
  uint64_t key_id = 0;

  std::string encode() const;
};

// Appends to `out` a block that is valid only at `offset` in that segment. `cipher` is null for a plain one.
void encode_block(const SegmentHeader& segment, const BlockCipher* cipher, uint64_t offset, BlockKind kind,
                  std::string_view payload, std::string& out);

class SegmentReader {
 public:
  // Null if the file is gone. Throws if its header is damaged.
  static std::unique_ptr<SegmentReader> open(FileSystem& files, const std::string& path, uint64_t number,
                                             SharedKeys keys);

  const SegmentHeader& header() const { return header_; }
  const std::string& path() const { return path_; }
  uint64_t file_size() { return file_->size(); }
  // Of the block that next() will read.
  uint64_t offset() const { return offset_; }
  void seek(uint64_t offset) { offset_ = offset; }

  // Reads and checks the next block. Returns nothing, and stays put, if no whole valid block lies
  // before `end`. Never reads past `end`, where a writer may still change bytes.
  std::optional<BlockKind> next(uint64_t end);
  // The same where a block must be: throws if there is none.
  BlockKind next_synced(uint64_t end);
  // Adds what the last block read holds.
  void append_payload(std::string& out) const;
  std::string payload() const;
  Checkpoint checkpoint() const;

 private:
  std::string_view view(uint64_t offset, size_t size, uint64_t end);

  std::unique_ptr<File> file_;
  std::string path_;
  SegmentHeader header_;
  uint64_t offset_ = 0;
  std::string window_;
  uint64_t window_offset_ = 0;
  std::string_view stored_;
  uint32_t payload_size_ = 0;
  SharedKeys keys_;
  // Sought at the first block, since the header needs no key.
  bool has_sought_cipher_ = false;
  std::optional<BlockCipher> cipher_;
  std::string decrypted_;
};

}  // namespace tandem
