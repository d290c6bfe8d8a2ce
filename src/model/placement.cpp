#include "model/placement.h"

namespace tandem {

void RuleDigest::encode(std::string& out) const {
  put_varint(out, written);
  put_varint(out, effect);
}

RuleDigest RuleDigest::decode(ByteReader& in) { return {in.varint(), in.varint()}; }

void Placement::encode(std::string& out) const {
  target.encode(out);
  put_varint(out, shard_key.size());
  for (const ShardValue& shard_value : shard_key) {
    put_string(out, shard_value.column);
    put_byte(out, static_cast<uint8_t>(shard_value.form));
    put_string(out, shard_value.content);
  }
  of_capture.encode(out);
  of_apply.encode(out);
  put_byte(out, is_open ? 1 : 0);
}

Placement Placement::decode(ByteReader& in) {
  Placement placement{TableName::decode(in), ShardKey(in.count())};
  for (ShardValue& shard_value : placement.shard_key) {
    shard_value = {std::string(in.string()), in.enumerator(Value::Form::real), std::string(in.string())};
  }
  placement.of_capture = RuleDigest::decode(in);
  placement.of_apply = RuleDigest::decode(in);
  placement.is_open = in.byte() != 0;
  return placement;
}

}  // namespace tandem
