#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/thread_group.h"
#include "transport/route_messages.h"
#include "transport/socket_channel.h"

namespace tandem {

// A peer that has shown its certificate, if one is wanted, and has said what it has come for.
struct Peer {
  std::unique_ptr<SocketChannel> channel;
  Hello hello;
};

// Accepts connections for the receives that share an address. Thread-safe.
class Listener {
 public:
  // Takes the peer's channel, or throws a Refusal, which is sent to the peer. Runs under the listener's lock,
  // so it must not wait.
  using Acceptor = std::function<void(Peer&)>;

  Listener(const HostPort& address, const std::optional<TlsFiles>& tls);

  void add_acceptor(const std::string& trail, Acceptor acceptor);
  // Returns once no call to that trail's acceptor is running.
  void remove_acceptor(const std::string& trail);
  // Why a peer was last refused, for people. Empty if none was.
  std::string last_refusal() const;

 private:
  void accept_all(const std::stop_token& stop);
  void greet(std::unique_ptr<Socket> socket, const std::stop_token& stop);
  void note_refusal(const Error& error);

  std::optional<TlsContext> tls_;
  Port port_;
  mutable std::mutex mutex_;
  std::map<std::string, Acceptor> acceptors_;
  std::string last_refusal_;
  std::optional<Duration> warned_at_;
  std::jthread thread_;
};

// Keeps one listener on an address for as long as any receive uses it. Thread-safe.
class Listeners {
 public:
  std::shared_ptr<Listener> at(const HostPort& address, const std::optional<TlsFiles>& tls);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Listener>> listeners_;
};

}  // namespace tandem
