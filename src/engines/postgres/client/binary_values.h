#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/value.h"

// Sending values in binary saves the target from parsing them. A value is converted only if its text is in
// the plain form that PostgreSQL itself writes. Any other value goes as text, for the server to read or
// refuse.
namespace tandem::postgres {

// The numbers are the types' oids. `text` covers every type whose binary form is its text, such as varchar.
enum class BinaryType : uint16_t {
  none = 0,
  boolean = 16,
  bytes = 17,
  int8 = 20,
  int2 = 21,
  int4 = 23,
  text = 25,
  float4 = 700,
  float8 = 701,
  date = 1082,
  time = 1083,
  timestamp = 1114,
  timestamp_with_zone = 1184,
  numeric = 1700,
  uuid = 2950,
  jsonb = 3802,
};

// By the name of a type's receive function.
BinaryType binary_type_of(std::string_view receiver);
// As SQL spells it.
std::string_view name_of(BinaryType type);

// Appends a length and the binary form, as COPY and arrays hold them. A value that was not sent becomes NULL.
// Returns false if the value has no binary form; `out` may then end in a partial value.
bool append_binary(std::string& out, BinaryType type, const Value& value);

}  // namespace tandem::postgres
