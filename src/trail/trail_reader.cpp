#include "trail/trail_reader.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "trail/record.h"
#include "trail/sealed.h"

namespace tandem {

TrailReader::TrailReader(Trail trail, Position position)
    : trail_(std::move(trail)), head_file_(trail_.open_head()), end_(head_file_.read()) {
  seek(position);
}

void TrailReader::refresh() {
  // A slot that is being written reads as invalid, so read() may return an older head. Never go back.
  const Head latest = head_file_.read();
  if (std::tie(latest.segment, latest.offset) > std::tie(end_.segment, end_.offset)) end_ = latest;
}

void TrailReader::seek(Position position) {
  const std::vector<uint64_t> numbers = trail_.segment_numbers();
  if (numbers.front() > end_.segment) refresh();
  segment_.reset();
  for (auto number = numbers.rbegin(); number != numbers.rend() && !segment_; ++number) {
    auto candidate = *number <= end_.segment ? trail_.open_segment(*number) : nullptr;
    if (candidate && candidate->header().start.position <= position) segment_ = std::move(candidate);
  }
  if (!segment_) {
    throw TrailPruned(ErrorKind::needs_operator,
                      fmt::format("the changes after position {} are needed, but the trail starts at {}",
                                  position.to_string(), trail_.oldest_segment().start.position.to_string()),
                      "copy the tables again with `tandem recopy APPLY --all`");
  }

  // Groups that end at or before the position are passed without decompressing their records.
  schemas_by_number_.clear();
  checkpoint_ = segment_->header().start;
  uint64_t resume_offset = segment_->offset();
  const uint64_t end = segment_end();
  while (checkpoint_.position < position) {
    const auto kind = segment_->next(end);
    if (!kind) break;
    if (kind == BlockKind::schema) learn_schema();
    if (kind != BlockKind::checkpoint) continue;
    Checkpoint reached = segment_->checkpoint();
    if (reached.position > position) break;
    checkpoint_ = std::move(reached);
    resume_offset = segment_->offset();
  }
  segment_->seek(resume_offset);
  scanned_ = checkpoint_.position;
  position_ = {position.ordinal, scanned_.notation};
  first_change_at_.reset();
  buffer_.clear();
  consumed_ = 0;
  place_ = Place::between;
}

const TransactionHeader* TrailReader::next_transaction(std::optional<Position> limit) {
  while (place_ != Place::before_begin) {
    while (place_ == Place::inside) next_change();
    if (!next_record()) return nullptr;
    ByteReader in(record_, segment_->path());
    if (in.byte() != static_cast<uint8_t>(RecordType::begin)) {
      in.fail("a record lies outside any transaction");
    }
    header_ = decode_header(in);
    if (header_.position <= scanned_) in.fail("its transactions are out of order");
    scanned_ = header_.position;
    place_ = header_.position > position_ ? Place::before_begin : Place::inside;
  }
  if (limit && header_.position > *limit) {
    position_ = std::max(position_, *limit);
    return nullptr;
  }
  place_ = Place::inside;
  first_change_at_ = consumed_;
  position_before_ = position_;
  return &header_;
}

const Change* TrailReader::next_change() {
  TANDEM_ASSERT(place_ == Place::inside);
  if (!next_record()) fail_damaged(segment_->path(), "it ends inside a transaction");
  ByteReader in(record_, segment_->path());
  const RecordType type = in.enumerator(RecordType::message);
  if (type == RecordType::commit) {
    place_ = Place::between;
    position_ = std::max(position_, header_.position);
    return nullptr;
  }
  if (type < RecordType::insert) in.fail("a transaction has no commit");
  return &changes_.decode(type, in, schemas_by_number_);
}

void TrailReader::put_back() {
  if (first_change_at_) {
    consumed_ = *first_change_at_;
    position_ = position_before_;
    place_ = Place::before_begin;
  } else {
    seek(position_before_);
  }
}

bool TrailReader::next_record() {
  constexpr size_t longest_varint = 10;
  while (true) {
    const std::string_view rest = std::string_view(buffer_).substr(consumed_);
    size_t needed = 0;
    const auto ends_varint = [](char byte) { return static_cast<uint8_t>(byte) < 0x80; };
    if (rest.size() >= longest_varint || std::ranges::any_of(rest, ends_varint)) {
      ByteReader in(rest, segment_->path());
      const uint64_t size = in.varint();
      if (size <= in.rest().size()) {
        record_ = in.bytes(size);
        consumed_ = buffer_.size() - in.rest().size();
        return true;
      }
      // A bad size must not cause a huge allocation: cap it at what the rest of the segment could unpack to.
      constexpr uint64_t best_compression = 255;
      needed = size < mebibyte
                   ? size
                   : std::min(size, best_compression * (segment_end() - segment_->offset()) + rest.size());
    }
    first_change_at_.reset();
    buffer_.erase(0, consumed_);
    consumed_ = 0;
    // A large record gets its memory at once rather than by doubling, and gives it back afterwards.
    if (needed > buffer_.capacity()) buffer_.reserve(needed + largest_block_bytes);
    if (needed < mebibyte && buffer_.capacity() > 4 * largest_block_bytes) buffer_.shrink_to_fit();
    if (!read_block()) return false;
  }
}

bool TrailReader::read_block() {
  const uint64_t end = segment_end();
  if (segment_->offset() >= end) return enter_next_segment();
  switch (segment_->next_synced(end)) {
    case BlockKind::records: segment_->append_payload(buffer_); break;
    case BlockKind::schema: learn_schema(); break;
    case BlockKind::checkpoint:
      if (!buffer_.empty() || place_ != Place::between) {
        fail_damaged(segment_->path(), "a checkpoint lies inside a transaction");
      }
      checkpoint_ = segment_->checkpoint();
      scanned_ = checkpoint_.position;
      position_ = std::max(position_, scanned_);
      break;
  }
  return true;
}

bool TrailReader::enter_next_segment() {
  if (segment_number() >= end_.segment) return false;
  const std::string path = trail_.segment_path(segment_number() + 1);
  auto following = trail_.open_segment(segment_number() + 1);
  if (!following && trail_.segment_numbers().front() > segment_number() + 1) {
    throw TrailPruned(ErrorKind::transient, "the trail has moved on while it was being read", "try again");
  }
  if (!following) fail_damaged(path, "it is missing");
  if (following->header().trail_id != segment_->header().trail_id) {
    fail_damaged(path, "it belongs to another trail");
  }
  if (following->header().start.position != checkpoint_.position || !buffer_.empty() ||
      place_ != Place::between) {
    fail_damaged(segment_->path(), "its end is missing");
  }
  segment_ = std::move(following);
  schemas_by_number_.clear();
  return true;
}

uint64_t TrailReader::segment_end() {
  return segment_number() == end_.segment ? end_.offset : segment_->file_size();
}

void TrailReader::learn_schema() {
  const std::string payload = segment_->payload();
  ByteReader in(payload, segment_->path());
  const uint64_t number = in.varint();
  if (number > schemas_by_number_.size()) in.fail("its table schemas are out of order");
  if (number < schemas_by_number_.size()) return;
  schemas_by_number_.push_back(&intern(in));
}

const SharedSchema& TrailReader::intern(ByteReader encoded) {
  SharedSchema& schema = schemas_by_encoding_[std::string(encoded.rest())];
  if (!schema) schema = std::make_shared<const TableSchema>(TableSchema::decode(encoded));
  return schema;
}

const SharedSchema& TrailReader::intern(const TableSchema& table) {
  std::string encoded;
  table.encode(encoded);
  return intern(ByteReader(encoded, "a table's schema"));
}

}  // namespace tandem
