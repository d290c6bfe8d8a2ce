#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"
#include "transport/frame.h"

namespace tandem {

// Carries wire messages both ways, whole and in order. One thread may send while another receives. Once the
// peer has gone or has been silent for too long, and all that it sent has been received, calls throw a
// transient error.
class Channel {
 public:
  virtual ~Channel() = default;

  // The peer's name, for error messages.
  virtual const std::string& peer() const = 0;

  // Waits while the peer is behind.
  void send(MessageType type, std::string_view bytes, const std::stop_token& stop);
  void send_failure(const Error& error, const std::stop_token& stop);
  std::optional<WireMessage> receive(Duration at_most, const std::stop_token& stop);
  // Waits for the next message. If that reports a failure, throws the peer's error.
  WireMessage await(const std::stop_token& stop);
  std::string await(MessageType expected, const std::stop_token& stop);

  // Lifts the size limit. Until then a message is one frame at most, so an unknown peer cannot use up memory.
  void trust() { most_bytes_ = largest_message_bytes; }

 protected:
  virtual bool compresses() const { return true; }
  virtual void put(std::string frame, const std::stop_token& stop) = 0;
  // Returns the next frame other than a pulse.
  virtual std::optional<std::string> take(Duration at_most, const std::stop_token& stop) = 0;

 private:
  WireMessage partial_;
  size_t most_bytes_ = largest_frame_bytes;
};

[[noreturn]] void throw_failure(std::string_view encoded, const std::string& peer);

using Connect = std::function<std::unique_ptr<Channel>(const std::stop_token&)>;

}  // namespace tandem
