#include "model/progress/table_copy.h"

#include <algorithm>

namespace tandem {

Position TableCopy::position_of_key(int64_t key) const {
  const auto range = std::ranges::partition_point(
      ranges, [key](const CopiedRange& copied) { return copied.keys.high < key; });
  if (range == ranges.end() || range->keys.low > key) return position;
  return std::max(position, range->position);
}

TableName TableCopy::tracked_as() const {
  TableName tracked = target();
  for (const ShardValue& shard_value : placement.shard_key) put_string(tracked.name, shard_value.content);
  return tracked;
}

Position TableCopy::newest_position() const {
  Position newest = position;
  for (const CopiedRange& range : ranges) newest = std::max(newest, range.position);
  return newest;
}

std::string TableCopy::encode() const {
  std::string out;
  name.encode(out);
  put_string(out, origin);
  put_varint(out, table_id);
  put_varint(out, membership);
  put_varint(out, revision);
  put_byte(out, staged ? 1 : 0);
  put_byte(out, loaded ? 1 : 0);
  position.encode(out);
  as_of.encode(out);
  defined_at.encode(out);
  put_byte(out, needs_copy ? 1 : 0);
  aliases.encode(out);
  placement.encode(out);
  return out;
}

TableCopy TableCopy::decode(ByteReader& in) {
  TableCopy copy;
  copy.name = TableName::decode(in);
  copy.origin = in.string();
  copy.table_id = in.varint();
  copy.membership = in.varint();
  copy.revision = in.varint();
  copy.staged = in.byte() != 0;
  copy.loaded = in.byte() != 0;
  copy.position = Position::decode(in);
  copy.as_of = Position::decode(in);
  copy.defined_at = Position::decode(in);
  copy.needs_copy = in.byte() != 0;
  copy.aliases = TableAliases::decode(in);
  copy.placement = Placement::decode(in);
  return copy;
}

}  // namespace tandem
