#include "transport/channel.h"

#include <fmt/format.h>
#include <utility>

#include "connector/snapshot.h"

namespace tandem {
namespace {

// The numbers are on the wire.
enum class FailureClass : uint8_t { plain, refusal, table_unreadable };

}  // namespace

void Channel::send(MessageType type, std::string_view bytes, const std::stop_token& stop) {
  if (bytes.size() > largest_message_bytes) {
    throw operator_error(fmt::format("the schema is larger than {}, the limit for a route",
                                     format_size(largest_message_bytes)),
                         "send fewer tables in one trail");
  }
  do {
    const std::string_view part = bytes.substr(0, largest_frame_bytes);
    bytes.remove_prefix(part.size());
    put(encode_frame(type, part, !bytes.empty(), compresses()), stop);
  } while (!bytes.empty());
}

void Channel::send_failure(const Error& error, const std::stop_token& stop) {
  FailureClass sort =
      dynamic_cast<const Refusal*>(&error) != nullptr ? FailureClass::refusal : FailureClass::plain;
  if (dynamic_cast<const TableUnreadable*>(&error) != nullptr) sort = FailureClass::table_unreadable;
  std::string out;
  put_byte(out, static_cast<uint8_t>(sort));
  put_byte(out, static_cast<uint8_t>(error.kind()));
  put_string(out, error.what());
  put_string(out, error.fix());
  send(MessageType::failure, out, stop);
}

void throw_failure(std::string_view encoded, const std::string& peer) {
  ByteReader in(encoded, peer);
  const FailureClass sort = in.enumerator(FailureClass::table_unreadable);
  const ErrorKind kind = in.enumerator(ErrorKind::bug);
  const std::string cause(in.string());
  const std::string fix(in.string());
  if (sort == FailureClass::table_unreadable) throw TableUnreadable(cause);
  if (sort == FailureClass::refusal) throw Refusal(cause, fix);
  throw Error(kind, cause, fix);
}

std::optional<WireMessage> Channel::receive(Duration at_most, const std::stop_token& stop) {
  while (const std::optional<std::string> frame = take(at_most, stop)) {
    WireMessage part = decode_frame(*frame, peer());
    if (partial_.goes_on) {
      if (part.type != partial_.type) fail_protocol(peer(), "part of a message");
      if (partial_.bytes.size() + part.bytes.size() > most_bytes_) {
        fail_protocol(peer(), fmt::format("a message over the limit of {}", format_size(most_bytes_)));
      }
      part.bytes = std::move(partial_.bytes += part.bytes);
    }
    partial_ = std::move(part);
    if (!partial_.goes_on) return std::exchange(partial_, {});
  }
  return std::nullopt;
}

WireMessage Channel::await(const std::stop_token& stop) {
  while (true) {
    std::optional<WireMessage> message = receive(1s, stop);
    if (message && message->type == MessageType::failure) throw_failure(message->bytes, peer());
    if (message) return std::move(*message);
  }
}

std::string Channel::await(MessageType expected, const std::stop_token& stop) {
  WireMessage message = await(stop);
  if (message.type != expected) fail_protocol(peer(), "a message out of turn");
  return std::move(message.bytes);
}

}  // namespace tandem
