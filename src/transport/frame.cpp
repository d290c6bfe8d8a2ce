#include "transport/frame.h"

#include <fmt/format.h>
#include <zstd.h>

#include "base/error.h"

namespace tandem {
namespace {

constexpr std::string_view wire_magic = "TNDMWIRE";
constexpr uint8_t is_compressed_flag = 1;
constexpr uint8_t goes_on_flag = 2;
constexpr size_t least_bytes_to_compress = 200;

}  // namespace

void fail_protocol(std::string_view peer, std::string_view what) {
  throw transient_error(fmt::format("{} has sent {}", peer, what));
}

std::string wire_preamble() {
  std::string preamble(wire_magic);
  put_fixed(preamble, wire_version);
  return preamble;
}

void require_wire_preamble(std::string_view bytes, std::string_view peer) {
  constexpr char tls_alert = 0x15;
  constexpr char tls_handshake = 0x16;
  if (bytes.starts_with(tls_handshake) || bytes.starts_with(tls_alert)) {
    throw Refusal(fmt::format("{} speaks TLS, and this end does not", peer),
                  "give both ends cert, key and ca");
  }
  if (bytes.size() < wire_preamble_bytes || !bytes.starts_with(wire_magic)) {
    throw Refusal(fmt::format("{} is not Tandem's", peer), "check the address");
  }
  const auto version = ByteReader(bytes.substr(wire_magic.size()), peer).fixed<uint32_t>();
  if (version != wire_version) {
    throw Refusal(fmt::format("{} speaks version {} of the protocol, and this Tandem version {}", peer,
                              version, wire_version),
                  "upgrade the older Tandem");
  }
}

std::string pack(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compressCCtx(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size(), 1);
  TANDEM_ASSERT(ZSTD_isError(size) == 0);
  packed.resize(size);
  return packed;
}

std::string unpack(std::string_view packed, size_t most_bytes, std::string_view peer) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > most_bytes)
    fail_protocol(peer, fmt::format("bytes that do not unpack to at most {}", format_size(most_bytes)));
  std::string bytes(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), packed.data(), packed.size()) != size) {
    fail_protocol(peer, "bytes that do not unpack");
  }
  return bytes;
}

std::string encode_frame(MessageType type, std::string_view payload, bool goes_on, bool compresses) {
  TANDEM_ASSERT(payload.size() <= largest_frame_bytes);
  const std::string packed = compresses && payload.size() >= least_bytes_to_compress ? pack(payload) : "";
  const bool is_compressed = !packed.empty() && packed.size() < payload.size();
  const std::string_view stored = is_compressed ? packed : payload;
  std::string frame;
  frame.reserve(frame_header_bytes + stored.size());
  put_fixed(frame, static_cast<uint32_t>(stored.size()));
  put_byte(frame, static_cast<uint8_t>(type));
  put_byte(frame, (is_compressed ? is_compressed_flag : 0) | (goes_on ? goes_on_flag : 0));
  put_fixed(frame, checksum(stored, checksum(frame)));
  frame += stored;
  return frame;
}

size_t size_of_frame(std::string_view start, std::string_view peer) {
  const auto size = ByteReader(start, peer).fixed<uint32_t>();
  if (size > largest_frame_bytes) {
    fail_protocol(peer, fmt::format("a frame of {}, over the limit of {}", format_size(size),
                                    format_size(largest_frame_bytes)));
  }
  return frame_header_bytes + size;
}

WireMessage decode_frame(std::string_view frame, std::string_view peer) {
  if (frame.size() < frame_header_bytes || size_of_frame(frame, peer) != frame.size())
    fail_protocol(peer, "part of a frame");
  ByteReader in(frame.substr(sizeof(uint32_t)), peer);
  const uint8_t type = in.byte();
  const uint8_t flags = in.byte();
  const auto expected = in.fixed<uint64_t>();
  if (checksum(in.rest(), checksum(frame.substr(0, frame_header_bytes - sizeof(expected)))) != expected) {
    fail_protocol(peer, "a frame that was damaged on the way");
  }
  if (type > static_cast<uint8_t>(MessageType::end) || flags > (is_compressed_flag | goes_on_flag)) {
    fail_protocol(peer, "an unknown kind of frame");
  }
  return {static_cast<MessageType>(type),
          (flags & is_compressed_flag) != 0 ? unpack(in.rest(), largest_frame_bytes, peer)
                                            : std::string(in.rest()),
          (flags & goes_on_flag) != 0};
}

}  // namespace tandem
