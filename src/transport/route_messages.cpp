#include "transport/route_messages.h"

namespace tandem {

std::string Hello::encode() const {
  std::string out;
  put_string(out, trail);
  put_fixed(out, session);
  source.encode(out);
  start.encode(out);
  return out;
}

Hello Hello::decode(std::string_view bytes, std::string_view peer) {
  ByteReader in(bytes, peer);
  return {std::string(in.string()), in.fixed<uint64_t>(), TrailSource::decode(in), Checkpoint::decode(in)};
}

std::string Welcome::encode() const {
  std::string out;
  put_fixed(out, session);
  resume.encode(out);
  return out;
}

Welcome Welcome::decode(std::string_view bytes, std::string_view peer) {
  ByteReader in(bytes, peer);
  return {in.fixed<uint64_t>(), Position::decode(in)};
}

std::string GroupEnd::encode() const {
  std::string out;
  reached.encode(out);
  put_fixed(out, complete_at_us);
  return out;
}

GroupEnd GroupEnd::decode(std::string_view bytes, std::string_view peer) {
  ByteReader in(bytes, peer);
  return {Checkpoint::decode(in), in.fixed<int64_t>()};
}

std::string Receipt::encode() const {
  std::string out;
  durable.encode(out);
  put_byte(out, applied ? 1 : 0);
  if (applied) applied->encode(out);
  put_string(out, trouble);
  return out;
}

Receipt Receipt::decode(std::string_view bytes, std::string_view peer) {
  ByteReader in(bytes, peer);
  return {Position::decode(in), in.byte() != 0 ? std::optional(Position::decode(in)) : std::nullopt,
          std::string(in.string())};
}

}  // namespace tandem
