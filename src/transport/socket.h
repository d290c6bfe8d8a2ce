#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/descriptor.h"
#include "transport/tls.h"

namespace tandem {

// A connection that never blocks, with or without TLS. For one thread. Failures are transient errors.
class Socket {
 public:
  Socket(int descriptor, std::string peer);
  ~Socket();

  static std::unique_ptr<Socket> connect(const HostPort& address, Duration time_limit,
                                         const std::stop_token& stop);
  // Null if nobody listens there.
  static std::unique_ptr<Socket> dial_local(const std::string& path, std::string peer);

  // The handshake is part of the first reads and writes.
  void accept_tls(const TlsContext& context);
  void connect_tls(const TlsContext& context, const std::string& expected_name);
  // The names in the peer's certificate. Valid once anything has been read.
  std::vector<std::string> peer_names() const;

  const std::string& peer() const { return peer_; }
  int descriptor() const { return descriptor_.get(); }
  // Both return 0 if they would have to wait.
  size_t read(std::span<char> buffer);
  size_t write(std::string_view bytes);
  // TLS cannot write until more has been read.
  bool awaits_input() const { return awaits_input_; }

 private:
  size_t outcome_of_tls(int result);
  size_t outcome_of_call(ssize_t result) const;

  Descriptor descriptor_;
  std::string peer_;
  ssl_st* tls_ = nullptr;
  bool awaits_input_ = false;
};

class Port {
 public:
  // Throws a transient error if the address is taken.
  explicit Port(const HostPort& address);
  // A Unix socket, for the processes that may enter the path's folder. Replaces any file at `path`.
  explicit Port(const std::string& path);

  std::unique_ptr<Socket> accept(const std::stop_token& stop);

 private:
  Descriptor descriptor_;
};

}  // namespace tandem
