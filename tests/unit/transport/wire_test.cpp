#include <gmock/gmock.h>

#include "support.h"
#include "transport/change_stream.h"
#include "transport/frame.h"

namespace tandem {
namespace {

using testing::HasSubstr;

std::string error_of_frame(std::string_view frame) {
  return error_of([&] { decode_frame(frame, "peer"); });
}

TEST(Frame, IsCompressedAndComesBack) {
  const std::string payload(largest_frame_bytes, 'x');
  const std::string frame = encode_frame(MessageType::changes, payload, true, true);
  EXPECT_LT(frame.size(), kibibyte);
  const WireMessage message = decode_frame(frame, "peer");
  EXPECT_EQ(message.type, MessageType::changes);
  EXPECT_EQ(message.bytes, payload);
  EXPECT_TRUE(message.goes_on);
}

TEST(Frame, NoFlippedBitOrCutGoesUnseen) {
  const std::string frame = encode_frame(MessageType::receipt, "position", false, false);
  for (size_t bit = 0; bit < frame.size() * 8; ++bit) {
    std::string damaged = frame;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    EXPECT_THAT(error_of_frame(damaged), HasSubstr("peer has sent")) << bit;
    EXPECT_THAT(error_of_frame(frame.substr(0, bit / 8)), HasSubstr("part of a frame")) << bit;
  }
}

TEST(Frame, WhatWouldUnpackPastTheLimitIsRefused) {
  const std::string packed = pack(std::string(largest_frame_bytes + 1, 0));
  EXPECT_THAT(error_of([&] { unpack(packed, largest_frame_bytes, "peer"); }), HasSubstr("at most"));
}

// One transaction with `content` in a row, as it travels. `expected` gets it directly.
std::string stream_of(const std::string& content, Transcript& expected) {
  std::string stream;
  ChangeStreamWriter writer([&](std::string_view part) {
    EXPECT_LE(part.size(), largest_frame_bytes);
    stream += part;
  });
  const SharedSchema schema = two_columns();
  const std::vector<Value> row = {integer("1"), text(content)};
  for (ChangeSink* sink : std::initializer_list<ChangeSink*>{&writer, &expected}) {
    sink->begin({.position = {7}});
    sink->add({Operation::insert, &schema, {}, row});
    sink->commit();
  }
  writer.end_group();
  return stream;
}

TEST(ChangeStream, CanBeCutAnywhere) {
  for (const size_t size : {size_t{300}, 3 * largest_frame_bytes}) {
    Transcript expected;
    const std::string stream = stream_of(std::string(size, 'v'), expected);
    for (const size_t step : {size_t{1}, size_t{7}, largest_frame_bytes}) {
      Transcript got;
      ChangeStreamReader reader("peer");
      for (size_t at = 0; at < stream.size(); at += step)
        reader.feed(std::string_view(stream).substr(at, step), got);
      reader.end_group();
      EXPECT_EQ(got.lines, expected.lines);
    }
  }
}

TEST(ChangeStream, AGroupCannotEndInsideARecord) {
  Transcript ignored;
  const std::string stream = stream_of("v", ignored);
  ChangeStreamReader reader("peer");
  reader.feed(stream.substr(0, stream.size() - 1), ignored);
  EXPECT_THAT(error_of([&] { reader.end_group(); }), HasSubstr("part of a record"));
}

}  // namespace
}  // namespace tandem
