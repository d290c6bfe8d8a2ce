#include "transport/change_stream.h"

#include <algorithm>

#include "trail/segment.h"

namespace tandem {
namespace {

constexpr uint8_t schema_record_type = 0;
constexpr size_t longest_varint_bytes = 10;
constexpr uint64_t largest_record_bytes = 4 * gibibyte;

}  // namespace

void ChangeStreamWriter::append(std::string_view bytes) {
  while (part_.size() + bytes.size() >= largest_frame_bytes) {
    const size_t room = largest_frame_bytes - std::min(part_.size(), largest_frame_bytes);
    part_.append(bytes.substr(0, room));
    bytes.remove_prefix(room);
    emit_(std::string_view(part_).substr(0, largest_frame_bytes));
    emitted_bytes_ += largest_frame_bytes;
    part_.erase(0, largest_frame_bytes);
  }
  part_.append(bytes);
}

void ChangeStreamWriter::append_record() {
  put_varint(part_, record_.size());
  append(record_);
}

void ChangeStreamWriter::begin(const TransactionHeader& header) {
  record_.assign(1, static_cast<char>(RecordType::begin));
  encode_header(header, record_);
  append_record();
}

void ChangeStreamWriter::add(const Change& change) {
  const auto [known, is_new] = numbers_.try_emplace(*change.schema, numbers_.size());
  if (is_new) {
    record_.assign(1, schema_record_type);
    change.table().encode(record_);
    append_record();
  }
  encode_change(change, known->second, part_, [this](std::string_view bytes) { append(bytes); });
}

void ChangeStreamWriter::commit() {
  record_.assign(1, static_cast<char>(RecordType::commit));
  append_record();
}

void ChangeStreamWriter::end_group() {
  if (!part_.empty()) emit_(part_);
  part_.clear();
  emitted_bytes_ = 0;
  numbers_.clear();
}

void ChangeStreamReader::feed(std::string_view part, ChangeSink& sink) {
  std::string_view rest = buffer_.empty() ? part : buffer_.append(part);
  const auto ends_varint = [](char byte) { return static_cast<uint8_t>(byte) < 0x80; };
  while (rest.size() >= longest_varint_bytes || std::ranges::any_of(rest, ends_varint)) {
    ByteReader in(rest, peer_);
    const uint64_t size = in.varint();
    if (size > largest_record_bytes)
      fail_protocol(peer_, "a row over the limit of " + format_size(largest_record_bytes));
    if (size > in.rest().size()) break;
    deliver(in.bytes(size), sink);
    rest = in.rest();
  }
  if (rest.data() != buffer_.data()) std::string(rest).swap(buffer_);
}

void ChangeStreamReader::deliver(std::string_view record, ChangeSink& sink) {
  ByteReader in(record, peer_);
  const RecordType type = in.enumerator(RecordType::message);
  if (type == RecordType::begin) return sink.begin(header_ = decode_header(in));
  if (type == RecordType::commit) return sink.commit();
  if (static_cast<uint8_t>(type) != schema_record_type)
    return sink.add(changes_.decode(type, in, schemas_by_number_));
  auto known = schemas_by_encoding_.find(in.rest());
  if (known == schemas_by_encoding_.end()) {
    if (record.size() > largest_block_bytes / 2) in.fail("a table's schema is too large");
    const std::string encoding(in.rest());
    known =
        schemas_by_encoding_.emplace(encoding, std::make_shared<const TableSchema>(TableSchema::decode(in)))
            .first;
  }
  schemas_by_number_.push_back(&known->second);
}

void ChangeStreamReader::end_group() {
  if (!buffer_.empty()) fail_protocol(peer_, "part of a record");
  schemas_by_number_.clear();
}

}  // namespace tandem
