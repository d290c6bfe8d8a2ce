// The input is a segment or a manifest. Its checksums are put right, so that a change gets past them.
#include "fuzz.h"
#include "trail/sealed.h"
#include "trail/trail_reader.h"
#include "trail/trail_writer.h"

namespace tandem::fuzz {
namespace {

std::string resealed(std::string_view input) {
  ByteReader in(input, "the input");
  const std::string_view magic = in.bytes(8);
  in.bytes(4);
  const auto size = in.fixed<uint32_t>();
  in.bytes(8);
  const std::string sealed = seal(magic, in.bytes(size));
  return sealed + std::string(in.rest());
}

void put_blocks_right(std::string& segment, const SegmentHeader& header, size_t offset) {
  constexpr size_t checksum_bytes = 8;
  constexpr size_t field_bytes = 9;
  while (offset + checksum_bytes + field_bytes <= segment.size()) {
    const std::string_view rest = std::string_view(segment).substr(offset + checksum_bytes);
    const std::string_view block =
        rest.substr(0, field_bytes + ByteReader(rest.substr(1), "").fixed<uint32_t>());
    std::string sum;
    put_fixed(sum, checksum(block, header.trail_id ^ (header.number << 40) ^ offset));
    sum.copy(&segment[offset], sum.size());
    offset += checksum_bytes + block.size();
  }
}

}  // namespace

void parse(std::string_view input, FileSystem& files) {
  const Trail trail(files, "/trail");
  files.make_directory(trail.directory());
  std::string contents = resealed(input);
  if (input.starts_with("TNDMTABL")) {
    files.replace_file(trail.manifest_path(), contents);
    return trail.write_manifest(trail.read_manifest().value());
  }
  files.replace_file(trail.segment_path(1), contents);
  const auto segment = trail.open_segment(1);
  put_blocks_right(contents, segment->header(), segment->offset());
  files.replace_file(trail.segment_path(1), contents);
  const Position start = segment->header().start.position;
  files.replace_file(trail.head_path(), HeadFile::initial_contents({1, contents.size(), start}));

  Inspector inspector;
  TrailReader reader(trail, start);
  while (const TransactionHeader* transaction = reader.next_transaction()) {
    inspector.begin(*transaction);
    while (const Change* change = reader.next_change()) inspector.add(*change);
  }
  reader.seek(reader.position());
  TrailWriter(trail, mebibyte).persist();
}

}  // namespace tandem::fuzz
