#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.h"

namespace tandem::mysql {

// Numbers as the binary log has them.

inline uint64_t read_little(ByteReader& in, size_t size) {
  if (size > sizeof(uint64_t)) in.fail("a number has too many bytes");
  uint64_t number = 0;
  for (unsigned shift = 0; const char byte : in.bytes(size)) {
    number |= uint64_t{static_cast<uint8_t>(byte)} << std::exchange(shift, shift + 8);
  }
  return number;
}

inline uint64_t read_big(ByteReader& in, size_t size) {
  uint64_t number = 0;
  for (const char byte : in.bytes(size)) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

inline uint64_t read_packed(ByteReader& in) {
  const uint8_t first = in.byte();
  if (first < 252) return first;
  return read_little(in, first == 254 ? 8 : first - 250);
}

inline void put_little(std::string& out, uint64_t number, size_t size) {
  for (; size > 0; --size, number >>= 8) put_byte(out, static_cast<uint8_t>(number));
}

// Each appends the canonical text of a value that is in MySQL's storage format.
void append_decimal(std::string& out, ByteReader& in, unsigned digits, unsigned scale);
// `packed` has the date and time in bit fields, then 24 bits of microseconds. All six places are printed.
void append_packed_datetime(std::string& out, int64_t packed);
void append_packed_time(std::string& out, int64_t packed);
// Turns MySQL's binary JSON into the text that json.h describes.
void append_json(std::string& out, std::string_view stored);

}  // namespace tandem::mysql
