#include "engines/mysql/capture/binlog.h"

#include <gmock/gmock.h>

#include "engines/mysql/client/wire.h"
#include "support.h"

namespace tandem::mysql {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

struct OneEvent : BinlogFeed {
  OneEvent(uint8_t type, const std::string& body) : packet(20, '\0') {
    packet[5] = static_cast<char>(type);
    packet += body;
  }
  std::string_view read_packet() override { return packet; }
  bool has_input() const override { return true; }

  std::string packet;
};

std::string refusal_of_event(uint8_t type, const std::string& body) {
  return error_of([&] { Binlog(std::make_unique<OneEvent>(type, body), {}, "").next(); });
}

std::string refusal_of_json(const std::string& stored) {
  std::string text;
  return error_of([&] { append_json(text, stored); });
}

TEST(Binlog, EventsThatAreShortOrClaimTooMuchAreRefused) {
  EXPECT_THAT(refusal_of_event(4, "short"), HasSubstr("ends too early"));
  EXPECT_THAT(refusal_of_event(18, std::string(20, '\0')), HasSubstr("ends too early"));
  EXPECT_THAT(refusal_of_event(165, std::string(14, '\0') + "\x87\x7f\xff\xff\xff\xff\xff\xff"),
              HasSubstr("cannot be unpacked"));
}

TEST(Binlog, JsonThatNoServerWritesIsRefused) {
  EXPECT_THAT(refusal_of_json("\x04\x03"), HasSubstr("literal is unknown"));
  EXPECT_THAT(refusal_of_json("\x0b" + std::string(8, '\xff')), HasSubstr("not finite"));
  // Each array holds the next one twice.
  std::string nested = "\x02";
  for (int depth = 0; depth < 60; ++depth) nested += "\x02\x00\x00\x00\x02\x0a\x00\x02\x0a\x00"s;
  EXPECT_THAT(refusal_of_json(nested + std::string(4, '\0')), HasSubstr("overlap"));
}

}  // namespace
}  // namespace tandem::mysql
