#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "transport/channel.h"
#include "transport/socket.h"

namespace tandem {

// A channel over a socket. The caller's threads only queue and take frames; a pump thread moves the bytes.
class SocketChannel : public Channel {
 public:
  SocketChannel(std::unique_ptr<Socket> socket, Duration longest_silence, bool compresses);
  // Waits briefly for queued frames to be written.
  ~SocketChannel() override;

  const std::string& peer() const override { return socket_->peer(); }
  // Valid once anything has been received.
  const std::vector<std::string>& peer_names() const { return peer_names_; }
  bool is_broken() const;
  void wait_for_input(const std::stop_token& stop);
  void set_longest_silence(Duration silence) { longest_silence_ = silence; }

 private:
  bool compresses() const override { return compresses_; }
  void put(std::string frame, const std::stop_token& stop) override;
  std::optional<std::string> take(Duration at_most, const std::stop_token& stop) override;

  void pump();
  void move_bytes();
  bool write_some();
  bool read_some();
  void wake_pump() const;

  std::unique_ptr<Socket> socket_;
  std::atomic<Duration> longest_silence_;
  bool compresses_;
  Descriptor alarm_;
  std::vector<std::string> peer_names_;

  // Used only by the pump thread.
  std::string writing_ = wire_preamble();
  size_t written_ = 0;
  std::string read_;
  std::vector<char> buffer_;
  bool has_preamble_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string outgoing_;
  std::deque<std::string> incoming_;
  size_t incoming_bytes_ = 0;
  std::exception_ptr failure_;
  std::optional<Duration> closing_since_;

  std::thread pump_;
};

}  // namespace tandem
