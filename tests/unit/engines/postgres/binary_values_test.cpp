#include "engines/postgres/client/binary_values.h"

#include <gtest/gtest.h>

#include "support.h"

namespace tandem::postgres {
namespace {

// In hexadecimal, without its length. "text" if it has none.
std::string form_of(BinaryType type, std::string_view content) {
  std::string bytes;
  if (!append_binary(bytes, type, text(content))) return "text";
  std::string digits;
  for (const char byte : bytes.substr(4)) digits += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return digits;
}

TEST(BinaryValues, NumbersAreGroupedFromThePointAndKeepTheirScale) {
  EXPECT_EQ(form_of(BinaryType::numeric, "-12345.60"), "0003000140000002000109291770");
  EXPECT_EQ(form_of(BinaryType::numeric, "7"), "00010000000000000007");
}

TEST(BinaryValues, TimesCountFromTheYear2000) {
  EXPECT_EQ(form_of(BinaryType::date, "1999-12-31"), "ffffffff");
  EXPECT_EQ(form_of(BinaryType::timestamp_with_zone, "2000-01-01 00:00:00.5+00"), "000000000007a120");
}

TEST(BinaryValues, WhatIsOutOfRangeOrUnusualIsLeftToTheServer) {
  EXPECT_EQ(form_of(BinaryType::int2, "32768"), "text");
  EXPECT_EQ(form_of(BinaryType::int4, "1.5"), "text");
  EXPECT_EQ(form_of(BinaryType::float4, "1e39"), "text");
  EXPECT_EQ(form_of(BinaryType::numeric, "1e3"), "text");
  EXPECT_EQ(form_of(BinaryType::date, "2023-02-29"), "text");
  EXPECT_EQ(form_of(BinaryType::date, "0000-01-01"), "text");
  EXPECT_EQ(form_of(BinaryType::timestamp_with_zone, "2000-01-01 00:00:00+01"), "text");
}

}  // namespace
}  // namespace tandem::postgres
