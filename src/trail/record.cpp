#include "trail/record.h"

namespace tandem {
namespace {

constexpr uint8_t has_merged_after = 1;
constexpr uint8_t has_provenance = 2;

}  // namespace

void encode_header(const TransactionHeader& header, std::string& out) {
  const bool provenance = !header.origin.empty() || !header.tag.empty() || !header.route.empty();
  put_byte(out, (header.merged_after ? has_merged_after : 0) | (provenance ? has_provenance : 0));
  header.position.encode(out);
  put_fixed(out, header.commit_time_us);
  put_varint(out, header.source_id);
  if (header.merged_after) header.merged_after->encode(out);
  if (provenance) {
    put_string(out, header.origin);
    put_string(out, header.tag);
    put_strings(out, header.route);
  }
}

TransactionHeader decode_header(ByteReader& in) {
  const uint8_t flags = in.byte();
  if ((flags & ~(has_merged_after | has_provenance)) != 0) in.fail("a transaction has unknown flags");
  TransactionHeader header;
  header.position = Position::decode(in);
  header.commit_time_us = in.fixed<int64_t>();
  header.source_id = in.varint();
  if ((flags & has_merged_after) != 0) header.merged_after = Position::decode(in);
  if ((flags & has_provenance) != 0) {
    header.origin = in.string();
    header.tag = in.string();
    header.route = in.strings();
  }
  return header;
}

}  // namespace tandem
