#include "publish/published.h"

#include "base/bytes.h"
#include "trail/sealed.h"

namespace tandem {
namespace {

constexpr std::string_view published_position_magic = "TNDMPUBP";
constexpr std::string_view published_tables_magic = "TNDMPUBT";
const std::string bookmark_subject = "the publisher's position";

ByteReader open_part(std::string_view magic, std::string_view sealed) {
  const auto payload = unseal(magic, sealed, bookmark_subject);
  if (!payload)
    throw operator_error(bookmark_subject + " is damaged",
                         "`tandem teardown` the publisher, which then starts anew");
  return {*payload, bookmark_subject};
}

}  // namespace

std::optional<Published> Published::decode(const Bookmark& bookmark) {
  if (bookmark.position.empty()) return std::nullopt;
  ByteReader in = open_part(published_position_magic, bookmark.position);
  Published published{in.fixed<uint64_t>(), Position::decode(in), in.varint()};
  in = open_part(published_tables_magic, bookmark.tables);
  while (!in.at_end()) {
    const auto membership = in.fixed<uint64_t>();
    published.revisions[membership] = in.fixed<uint64_t>();
  }
  return published;
}

Bookmark Published::encode() const {
  std::string place;
  put_fixed(place, trail_id);
  position.encode(place);
  put_varint(place, further_changes);
  std::string tables;
  for (const auto& [membership, revision] : revisions) {
    put_fixed(tables, membership);
    put_fixed(tables, revision);
  }
  return {seal(published_position_magic, place), seal(published_tables_magic, tables)};
}

}  // namespace tandem
