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
  // The id of the key that the blocks are encrypted with, or 0.
  uint64_t key_id = 0;

  std::string encode() const;
};

// Appends to `out` a block that is valid only at `offset` in that segment. A null `cipher` means no
// encryption.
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
  // The offset of the block that next() will read.
  uint64_t offset() const { return offset_; }
  void seek(uint64_t offset) { offset_ = offset; }

  // Reads and checks the next block. Returns nothing, and stays put, if no whole valid block lies
  // before `end`. Never reads past `end`, where a writer may still change bytes.
  std::optional<BlockKind> next(uint64_t end);
  // Like next(), for the synced part, where a missing block is damage and throws.
  BlockKind next_synced(uint64_t end);
  // Appends the decompressed payload of the last block read.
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
  // The cipher is looked up at the first block, so that the header can be read without a key.
  bool has_sought_cipher_ = false;
  std::optional<BlockCipher> cipher_;
  std::string decrypted_;
};

}  // namespace tandem
