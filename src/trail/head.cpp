#include "trail/head.h"

#include <tuple>

#include "trail/sealed.h"

namespace tandem {
namespace {

constexpr std::string_view head_magic = "TNDMHEAD";
// A page each, so that a torn write harms one slot only.
constexpr size_t slot_bytes = 4096;
constexpr size_t slots = 3;
constexpr size_t announced_slot = 2;

std::string encode(const Head& head) {
  std::string payload;
  put_varint(payload, head.segment);
  put_varint(payload, head.offset);
  head.position.encode(payload);
  return seal(head_magic, payload);
}

bool is_before(const std::optional<Head>& a, const std::optional<Head>& b) {
  return b && (!a || std::tie(a->segment, a->offset) < std::tie(b->segment, b->offset));
}

}  // namespace

std::optional<Head> HeadFile::decode_slot(std::string_view contents, size_t slot) const {
  if (contents.size() < slot * slot_bytes) return std::nullopt;
  const auto payload = unseal(head_magic, contents.substr(slot * slot_bytes), path_);
  if (!payload) return std::nullopt;
  ByteReader in(*payload, path_);
  return Head{in.varint(), in.varint(), Position::decode(in)};
}

Head HeadFile::read() {
  const std::string contents = file_->read(0, slots * slot_bytes);
  const std::optional<Head> first = decode_slot(contents, 0);
  const std::optional<Head> second = decode_slot(contents, 1);
  older_synced_slot_ = is_before(second, first) ? 1 : 0;
  std::optional<Head> furthest = older_synced_slot_ == 0 ? second : first;
  if (const auto announced = decode_slot(contents, announced_slot); is_before(furthest, announced)) {
    furthest = announced;
  }
  if (!furthest) fail_damaged(path_, "none of its slots is valid");
  return *furthest;
}

void HeadFile::announce(const Head& head) { file_->write_at(announced_slot * slot_bytes, encode(head)); }

void HeadFile::persist(const Head& head) {
  file_->write_at(older_synced_slot_ * slot_bytes, encode(head));
  file_->sync();
  older_synced_slot_ = 1 - older_synced_slot_;
}

void HeadFile::sync_again() {
  const uint64_t newer = (1 - older_synced_slot_) * slot_bytes;
  file_->write_at(newer, file_->read(newer, slot_bytes));
  file_->sync();
}

std::string HeadFile::initial_contents(const Head& head) {
  std::string slot = encode(head);
  slot.resize(slot_bytes);
  return slot + slot + slot;
}

}  // namespace tandem
