// Transactions are synced in groups, each of which ends in a checkpoint block. Recovery keeps everything up
// to the last valid checkpoint and truncates the rest. That alone would mistake damage for an unfinished
// write, and lose changes that the source has already discarded. So the head file records where the synced
// part ends, and a bad block before that point is an error.

#include "trail/trail_writer.h"

#include <algorithm>

#include "base/error.h"
#include "trail/record.h"
#include "trail/sealed.h"

namespace tandem {
namespace {

constexpr size_t records_block_bytes = 256 * kibibyte;

HeadFile open_head_to_write(const Trail& trail) {
  trail.open_head();  // opening to write would create a missing one
  return {trail.files().open_to_write(trail.head_path()), trail.head_path()};
}

}  // namespace

TrailWriter::TrailWriter(Trail trail, uint64_t segment_bytes)
    : trail_(std::move(trail)), segment_bytes_(segment_bytes), head_file_(open_head_to_write(trail_)) {
  recover();
}

void TrailWriter::recover() {
  const Head known = head_file_.read();
  const uint64_t number = std::max(known.segment, trail_.segment_numbers().back());
  const auto reader = trail_.open_segment(number);
  if (!reader) fail_damaged(trail_.segment_path(number), "it is missing");
  segment_ = reader->header();
  synced_ = segment_.start;
  offset_ = reader->offset();
  const uint64_t known_end = number == known.segment ? known.offset : offset_;

  const uint64_t file_size = reader->file_size();
  uint64_t schemas = 0;
  while (const auto kind = reader->next(file_size)) {
    if (kind == BlockKind::schema) ++schemas;
    if (kind == BlockKind::checkpoint) {
      synced_ = reader->checkpoint();
      offset_ = reader->offset();
      next_schema_number_ = schemas;
    }
  }
  if (offset_ < known_end) {
    fail_damaged(reader->path(),
                 fmt::format("no valid block at byte {}, inside the synced part", reader->offset()));
  }
  last_position_ = synced_.position;

  // Whole groups past the head are kept, since readers may have seen them. They are written again because,
  // after a failed sync, the page cache can hold bytes that will never reach the disk.
  file_ = trail_.files().open_to_write(reader->path());
  for (uint64_t at = known_end; at < offset_; at += largest_block_bytes) {
    file_->write_at(at, file_->read(at, std::min<uint64_t>(largest_block_bytes, offset_ - at)));
  }
  trail_.files().sync_with_parents(trail_.directory());
  head_file_.sync_again();
  if (file_size != known_end || number != known.segment) {
    file_->truncate(offset_);
    file_->sync();
    head_file_.announce(head());
  }
  const bool is_full = offset_ >= segment_bytes_ && synced_.position > segment_.start.position;
  if (is_full || segment_.key_id != trail_.keys().id_for_writing()) return start_next_segment();
  cipher_ = trail_.keys().cipher_for(segment_.key_id, segment_.encode(), reader->path());
}

void TrailWriter::begin(const TransactionHeader& header) {
  TANDEM_ASSERT(!in_transaction_ && header.position > last_position_);
  in_transaction_ = true;
  last_position_ = header.position;
  scratch_.clear();
  put_byte(scratch_, static_cast<uint8_t>(RecordType::begin));
  encode_header(header, scratch_);
  put_varint(records_, scratch_.size());
  append(scratch_);
}

void TrailWriter::add(const Change& change) {
  TANDEM_ASSERT(in_transaction_);
  encode_change(change, number_of(*change.schema), records_,
                [this](std::string_view bytes) { append(bytes); });
}

void TrailWriter::commit() {
  TANDEM_ASSERT(in_transaction_);
  task_.finish();
  blocks_of_transaction_ = 0;
  in_transaction_ = false;
  put_varint(records_, 1);
  put_byte(records_, static_cast<uint8_t>(RecordType::commit));
}

uint64_t TrailWriter::number_of(const SharedSchema& schema) {
  if (const auto known = schema_numbers_.find(schema); known != schema_numbers_.end()) return known->second;
  task_.finish();
  std::string payload;
  put_varint(payload, next_schema_number_);
  schema->encode(payload);
  add_block(BlockKind::schema, payload);
  return schema_numbers_[schema] = next_schema_number_++;
}

// Records run on from one block into the next, so a value of any size travels in block-sized chunks.
void TrailWriter::append(std::string_view bytes) {
  while (records_.size() + bytes.size() >= records_block_bytes) {
    const size_t room = records_block_bytes - std::min(records_.size(), records_block_bytes);
    records_.append(bytes.substr(0, room));
    bytes.remove_prefix(room);
    write_full_block();
  }
  records_.append(bytes);
}

void TrailWriter::write_full_block() {
  constexpr size_t blocks_of_long_transaction = 8;
  task_.finish();
  full_block_.swap(records_);
  records_.clear();
  const auto write = [this] {
    add_block(BlockKind::records, full_block_);
    write_blocks();
  };
  if (++blocks_of_transaction_ < blocks_of_long_transaction) return write();
  task_.start(write);
}

void TrailWriter::end_records_block() {
  if (!records_.empty()) add_block(BlockKind::records, records_);
  records_.clear();
}

void TrailWriter::add_block(BlockKind kind, std::string_view payload) {
  encode_block(segment_, cipher_ ? &*cipher_ : nullptr, offset_ + blocks_.size(), kind, payload, blocks_);
}

void TrailWriter::write_blocks() {
  TANDEM_ASSERT(!broken_);
  broken_ = true;
  file_->write_at(offset_, blocks_);
  broken_ = false;
  offset_ += blocks_.size();
  bytes_written_ += blocks_.size();
  blocks_.clear();
}

void TrailWriter::sync(const Checkpoint& reached) {
  TANDEM_ASSERT(!in_transaction_ && reached.position >= last_position_);
  if (reached.position == synced_.position) return;
  end_records_block();
  scratch_.clear();
  reached.encode(scratch_);
  add_block(BlockKind::checkpoint, scratch_);
  write_blocks();

  broken_ = true;
  file_->sync();
  synced_ = reached;
  last_position_ = reached.position;
  head_persisted_ = false;
  head_file_.announce(head());
  if (offset_ >= segment_bytes_) start_next_segment();
  broken_ = false;
}

void TrailWriter::start_next_segment() {
  ++segment_.number;
  segment_.start = synced_;
  segment_.key_id = trail_.keys().id_for_writing();
  const std::string header = segment_.encode();
  const std::string path = trail_.segment_path(segment_.number);
  cipher_ = trail_.keys().cipher_for(segment_.key_id, header, path);
  trail_.files().replace_file(path, header);
  file_ = trail_.files().open_to_write(path);
  offset_ = header.size();
  bytes_written_ += header.size();
  schema_numbers_.clear();
  next_schema_number_ = 0;
  head_file_.persist(head());
  head_persisted_ = true;
}

Position TrailWriter::persist() {
  TANDEM_ASSERT(!broken_ && !in_transaction_ && last_position_ == synced_.position);
  if (!head_persisted_) {
    broken_ = true;
    head_file_.persist(head());
    broken_ = false;
    head_persisted_ = true;
  }
  return synced_.position;
}

}  // namespace tandem
