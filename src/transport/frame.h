// What hosts send each other is cut into frames; see docs/internals/wire-format.md.

#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/units.h"

namespace tandem {

constexpr uint32_t wire_version = 1;
constexpr size_t frame_header_bytes = 4 + 1 + 1 + 8;
// Of a frame's payload, compressed or not.
constexpr size_t largest_frame_bytes = 256 * kibibyte;
constexpr size_t largest_message_bytes = 256 * mebibyte;

// The numbers are on the wire.
enum class MessageType : uint8_t {
  pulse,
  hello,
  welcome,
  failure,
  manifest,
  changes,
  checkpoint,
  receipt,
  request,
  reply,
  end,
};

// One frame, or several that were put together.
struct WireMessage {
  MessageType type = MessageType::pulse;
  std::string bytes;
  // The message continues in the next frame.
  bool goes_on = false;
};

// What every connection, and every Kafka message, starts with.
std::string wire_preamble();
constexpr size_t wire_preamble_bytes = 12;
// Throws unless `bytes` starts with this version's preamble. `peer` is for the error message.
void require_wire_preamble(std::string_view bytes, std::string_view peer);

std::string encode_frame(MessageType type, std::string_view payload, bool goes_on, bool compresses);
// The frame's size with its header, all of which `start` must hold. Throws if it is over the limit.
size_t size_of_frame(std::string_view start, std::string_view peer);
WireMessage decode_frame(std::string_view frame, std::string_view peer);

// Compress and decompress with zstd.
std::string pack(std::string_view bytes);
std::string unpack(std::string_view packed, size_t most_bytes, std::string_view peer);

// For a peer that does not keep to the protocol. The connection is dropped, and made anew.
[[noreturn]] void fail_protocol(std::string_view peer, std::string_view what);

}  // namespace tandem
