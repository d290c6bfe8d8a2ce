#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "model/change.h"

// The records inside a trail's blocks; see docs/trail-format.md.
namespace tandem {

// The numbers are stored.
enum class RecordType : uint8_t { begin = 1, commit = 2, insert = 3, update = 4, erase = 5, truncate = 6 };

inline RecordType record_type_of(Operation operation) {
  return static_cast<RecordType>(static_cast<uint8_t>(RecordType::insert) + static_cast<uint8_t>(operation));
}

inline Operation operation_of(RecordType type) {
  return static_cast<Operation>(static_cast<uint8_t>(type) - static_cast<uint8_t>(RecordType::insert));
}

// The varint that precedes a value's content.
inline uint64_t value_prefix(const Value& value) {
  return value.content().size() << 3 | static_cast<uint8_t>(value.form());
}

inline Value decode_value(ByteReader& in) {
  const uint64_t prefix = in.varint();
  const auto form = static_cast<Value::Form>(prefix & 7);
  if (form > Value::Form::real) in.fail("a value has an unknown form");
  return {form, in.bytes(prefix >> 3)};
}

void encode_header(const TransactionHeader& header, std::string& out);
TransactionHeader decode_header(ByteReader& in);

}  // namespace tandem
