#include "base/scratch_map.h"

#include <limits>
#include <utility>

#include "base/bytes.h"

namespace tandem {
namespace {

constexpr uint32_t buckets = 1 << 19;
constexpr uint64_t no_entry = std::numeric_limits<uint64_t>::max();
constexpr size_t header_bytes = 16;

uint32_t bucket_of(std::string_view key) { return checksum(key) % buckets; }

}  // namespace

void ScratchMap::put(std::string_view key, std::string_view value) {
  uint64_t& newest = newest_in_bucket_.try_emplace(bucket_of(key), no_entry).first->second;
  put_fixed(tail_, std::exchange(newest, file_size_ + tail_.size()));
  put_fixed(tail_, static_cast<uint32_t>(key.size()));
  put_fixed(tail_, static_cast<uint32_t>(value.size()));
  tail_.append(key).append(value);
  if (tail_.size() < memory_bytes_) return;
  if (!file_) file_ = files_.open_scratch(directory_);
  file_->write_at(file_size_, tail_);
  file_size_ += tail_.size();
  tail_.clear();
}

std::optional<std::string> ScratchMap::get(std::string_view key) {
  const auto newest = newest_in_bucket_.find(bucket_of(key));
  for (uint64_t offset = newest == newest_in_bucket_.end() ? no_entry : newest->second; offset != no_entry;) {
    Entry entry = read_entry(offset);
    if (entry.key == key) return std::move(entry.value);
    offset = entry.older;
  }
  return std::nullopt;
}

void ScratchMap::for_each_key(const std::function<void(const std::string&)>& visit) {
  const uint64_t end = file_size_ + tail_.size();
  for (uint64_t offset = 0; offset < end;) {
    const Entry entry = read_entry(offset);
    visit(entry.key);
    offset = entry.end;
  }
}

void ScratchMap::clear() {
  // A new map, since clear() would keep the largest bucket array so far, and zero it on every call.
  newest_in_bucket_ = decltype(newest_in_bucket_)();
  file_.reset();
  file_size_ = 0;
  tail_.clear();
}

ScratchMap::Entry ScratchMap::read_entry(uint64_t offset) {
  const std::string header = read(offset, header_bytes);
  ByteReader in(header, "a scratch file");
  const auto older = in.fixed<uint64_t>();
  const size_t key_size = in.fixed<uint32_t>();
  const std::string body = read(offset + header_bytes, key_size + in.fixed<uint32_t>());
  return {older, offset + header_bytes + body.size(), body.substr(0, key_size), body.substr(key_size)};
}

std::string ScratchMap::read(uint64_t offset, size_t size) {
  return offset >= file_size_ ? tail_.substr(offset - file_size_, size) : file_->read(offset, size);
}

}  // namespace tandem
