#include "trail/segment.h"

#include <lz4.h>

#include <algorithm>

#include "base/error.h"
#include "trail/sealed.h"

namespace tandem {
namespace {

constexpr std::string_view segment_magic = "TNDMSEGM";
constexpr size_t checksum_bytes = 8;
constexpr size_t block_header_bytes = checksum_bytes + 1 + 4 + 4;
constexpr size_t read_ahead_bytes = 256 * kibibyte;

// The checksum's seed ties a block to its trail, segment and offset, so stale or misplaced bytes never pass
// it.
uint64_t block_seed(const SegmentHeader& segment, uint64_t offset) {
  return segment.trail_id ^ (segment.number << 40) ^ offset;
}

// Authenticated with an encrypted block, to tie it to its offset. The key already ties it to its segment.
std::string place_of_block(uint64_t offset, BlockKind kind, uint32_t size) {
  std::string place;
  put_fixed(place, offset);
  put_byte(place, static_cast<uint8_t>(kind));
  put_fixed(place, size);
  return place;
}

}  // namespace

std::string SegmentHeader::encode() const {
  std::string payload;
  put_fixed(payload, trail_id);
  put_varint(payload, number);
  put_string(payload, origin);
  start.encode(payload);
  put_fixed(payload, key_id);
  return seal(segment_magic, payload);
}

void encode_block(const SegmentHeader& segment, const BlockCipher* cipher, uint64_t offset, BlockKind kind,
                  std::string_view payload, std::string& out) {
  TANDEM_ASSERT(!payload.empty() && payload.size() <= largest_block_bytes);
  const size_t start = out.size();
  const size_t body = start + block_header_bytes;
  const int size = static_cast<int>(payload.size());
  out.resize(body + payload.size());
  // Room for one byte less than the payload: equal sizes mean that a block is not compressed.
  int stored = LZ4_compress_default(payload.data(), &out[body], size, size - 1);
  if (stored <= 0) stored = static_cast<int>(payload.copy(&out[body], payload.size()));
  out.resize(body + stored);
  if (cipher != nullptr) {
    cipher->encrypt(out, body, place_of_block(offset, kind, size));
    stored += BlockCipher::added_bytes;
  }

  std::string fields;
  put_byte(fields, static_cast<uint8_t>(kind));
  put_fixed(fields, static_cast<uint32_t>(stored));
  put_fixed(fields, static_cast<uint32_t>(size));
  fields.copy(&out[start + checksum_bytes], fields.size());
  fields.clear();
  put_fixed(fields,
            checksum(std::string_view(out).substr(start + checksum_bytes), block_seed(segment, offset)));
  fields.copy(&out[start], fields.size());
}

std::unique_ptr<SegmentReader> SegmentReader::open(FileSystem& files, const std::string& path,
                                                   uint64_t number, SharedKeys keys) {
  auto reader = std::make_unique<SegmentReader>();
  reader->file_ = files.open_to_read(path);
  if (!reader->file_) return nullptr;
  reader->path_ = path;

  constexpr size_t largest_header_bytes = 64 * kibibyte;
  const std::string opening = reader->file_->read(0, largest_header_bytes);
  const auto payload = unseal(segment_magic, opening, path);
  if (!payload) fail_damaged(path, "its header is not valid");
  ByteReader in(*payload, path);
  reader->header_.trail_id = in.fixed<uint64_t>();
  reader->header_.number = in.varint();
  reader->header_.origin = in.string();
  reader->header_.start = Checkpoint::decode(in);
  reader->header_.key_id = in.fixed<uint64_t>();
  reader->keys_ = std::move(keys);
  if (reader->header_.number != number) fail_damaged(path, "it holds another segment than its name says");
  reader->offset_ = seal_bytes + payload->size();
  return reader;
}

std::string_view SegmentReader::view(uint64_t offset, size_t size, uint64_t end) {
  if (offset + size > end) return {};
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    window_.resize(std::min<uint64_t>(std::max(size, read_ahead_bytes), end - offset));
    window_.resize(file_->read_at(offset, window_));
    window_offset_ = offset;
    if (window_.size() < size) return {};
  }
  return std::string_view(window_).substr(offset - window_offset_, size);
}

std::optional<BlockKind> SegmentReader::next(uint64_t end) {
  const std::string_view fields = view(offset_, block_header_bytes, end);
  if (fields.empty()) return std::nullopt;
  ByteReader in(fields, path_);
  const auto expected = in.fixed<uint64_t>();
  const uint8_t kind = in.byte();
  const auto stored_size = in.fixed<uint32_t>();
  const auto payload_size = in.fixed<uint32_t>();
  if (stored_size > payload_size + BlockCipher::added_bytes || payload_size > largest_block_bytes)
    return std::nullopt;

  const std::string_view block = view(offset_, block_header_bytes + stored_size, end);
  if (block.empty() || checksum(block.substr(checksum_bytes), block_seed(header_, offset_)) != expected) {
    return std::nullopt;
  }
  if (kind < static_cast<uint8_t>(BlockKind::records) || kind > static_cast<uint8_t>(BlockKind::checkpoint)) {
    in.fail("it holds an unknown kind of block");
  }
  stored_ = block.substr(block_header_bytes);
  payload_size_ = payload_size;
  if (!has_sought_cipher_) cipher_ = keys_->cipher_for(header_.key_id, header_.encode(), path_);
  has_sought_cipher_ = true;
  if (cipher_) {
    if (!cipher_->decrypt(stored_, place_of_block(offset_, static_cast<BlockKind>(kind), payload_size),
                          decrypted_)) {
      fail_damaged(path_, fmt::format("the block at byte {} was not written with its key", offset_));
    }
    stored_ = decrypted_;
  }
  offset_ += block.size();
  return static_cast<BlockKind>(kind);
}

BlockKind SegmentReader::next_synced(uint64_t end) {
  if (const auto kind = next(end)) return *kind;
  fail_damaged(path_, fmt::format("no valid block at byte {}", offset_));
}

void SegmentReader::append_payload(std::string& out) const {
  if (stored_.size() == payload_size_) {
    out.append(stored_);
    return;
  }
  const size_t start = out.size();
  out.resize(start + payload_size_);
  const int size = static_cast<int>(payload_size_);
  if (LZ4_decompress_safe(stored_.data(), &out[start], static_cast<int>(stored_.size()), size) != size) {
    fail_damaged(path_, "a block does not decompress");
  }
}

Checkpoint SegmentReader::checkpoint() const {
  const std::string bytes = payload();
  ByteReader in(bytes, path_);
  return Checkpoint::decode(in);
}

std::string SegmentReader::payload() const {
  std::string bytes;
  append_payload(bytes);
  return bytes;
}

}  // namespace tandem
