#include "connector/transaction_spool.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "base/units.h"

namespace tandem {
namespace {

constexpr size_t memory_bytes = mebibyte;
constexpr size_t size_field_bytes = 4;

// Transaction ids wrap around.
bool precedes(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) < 0; }

uint32_t size_at(std::string_view bytes) {
  return ByteReader(bytes, "a spooled transaction").fixed<uint32_t>();
}

// Returns how many bytes held whole messages.
size_t take_whole_messages(std::string_view bytes, const std::function<void(std::string_view)>& take) {
  size_t used = 0;
  while (bytes.size() - used >= size_field_bytes) {
    const size_t size = size_at(bytes.substr(used));
    if (bytes.size() - used - size_field_bytes < size) break;
    take(bytes.substr(used + size_field_bytes, size));
    used += size_field_bytes + size;
  }
  return used;
}

}  // namespace

void TransactionSpool::add(char type, std::string_view body) {
  put_fixed(tail_, static_cast<uint32_t>(body.size() + 1));
  tail_ += type;
  if (body.size() <= memory_bytes) {
    tail_.append(body);
    if (tail_.size() >= memory_bytes) park();
    return;
  }
  park();
  const uint64_t offset = extend_file(body.size());
  file_->write_at(offset, body);
}

uint64_t TransactionSpool::extend_file(size_t size) {
  writing_.finish();
  if (!file_) file_ = files_.open_scratch(directory_);
  return std::exchange(file_size_, file_size_ + size);
}

void TransactionSpool::enter(uint32_t subtransaction) {
  if (starts_.empty() || precedes(starts_.back().subtransaction, subtransaction)) {
    starts_.push_back({subtransaction, file_size_ + tail_.size()});
  }
}

void TransactionSpool::roll_back(uint32_t subtransaction) {
  const auto first = std::ranges::partition_point(
      starts_, [&](const Start& start) { return precedes(start.subtransaction, subtransaction); });
  if (first == starts_.end()) return;
  file_size_ = std::min(file_size_, first->offset);
  tail_.resize(first->offset - file_size_);
  starts_.erase(first, starts_.end());
}

void TransactionSpool::park() {
  if (tail_.empty()) return tail_.shrink_to_fit();
  const uint64_t offset = extend_file(tail_.size());
  std::string full;
  full.swap(tail_);
  if (full.size() < memory_bytes / 4) return file_->write_at(offset, full);
  writing_.start([file = file_.get(), offset, full = std::move(full)]() mutable {
    // The background task keeps its captures until finish(), which may be much later. So free the bytes here.
    const std::string bytes = std::move(full);
    file->write_at(offset, bytes);
  });
}

uint64_t TransactionSpool::scan(const std::function<void(std::string_view)>& take, uint64_t offset,
                                uint64_t most_bytes) {
  writing_.finish();
  size_t wanted = memory_bytes;
  for (const uint64_t start = offset; offset < file_size_;) {
    if (offset - start >= most_bytes) return offset;
    const size_t size = std::min<uint64_t>(wanted, file_size_ - offset);
    const std::string window = file_->read(offset, size);
    TANDEM_ASSERT(window.size() == size);
    const size_t used = take_whole_messages(window, take);
    offset += used;
    wanted = used > 0 ? memory_bytes : size_field_bytes + size_at(window);
    TANDEM_ASSERT(used > 0 || wanted <= file_size_ - offset);
  }
  return offset + take_whole_messages(std::string_view(tail_).substr(offset - file_size_), take);
}

void TransactionSpool::clear() {
  writing_.finish();
  tail_.clear();
  starts_.clear();
  file_.reset();
  file_size_ = 0;
}

}  // namespace tandem
