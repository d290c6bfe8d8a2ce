#include "transport/listener.h"

#include <utility>

#include "base/deadline.h"
#include "base/log.h"
#include "base/text.h"

namespace tandem {
namespace {

constexpr Duration greeting_timeout = 10s;
constexpr size_t most_pending_peers = 64;

}  // namespace

Listener::Listener(const HostPort& address, const std::optional<TlsFiles>& tls)
    : tls_(tls), port_(address), thread_([this, label = log::thread_label()](const std::stop_token& stop) {
        log::set_thread_label(label);
        accept_all(stop);
      }) {}

void Listener::add_acceptor(const std::string& trail, Acceptor acceptor) {
  const std::lock_guard lock(mutex_);
  acceptors_[trail] = std::move(acceptor);
}

void Listener::remove_acceptor(const std::string& trail) {
  const std::lock_guard lock(mutex_);
  acceptors_.erase(trail);
}

std::string Listener::last_refusal() const {
  const std::lock_guard lock(mutex_);
  return last_refusal_;
}

void Listener::accept_all(const std::stop_token& stop) {
  ThreadGroup greeters;
  while (!stop.stop_requested()) {
    try {
      auto socket = std::make_shared<std::unique_ptr<Socket>>(port_.accept(stop));
      if (greeters.size() >= most_pending_peers) continue;
      greeters.start(
          [this, socket](const std::stop_token& own_stop) { greet(std::move(*socket), own_stop); });
    } catch (const std::exception& error) {
      log::debug("{}", error.what());
    }
  }
}

void Listener::greet(std::unique_ptr<Socket> socket, const std::stop_token& stop) {
  if (tls_) socket->accept_tls(*tls_);
  Peer peer{std::make_unique<SocketChannel>(std::move(socket), greeting_timeout, true)};
  SocketChannel& channel = *peer.channel;
  const Deadline deadline(system_clock(), greeting_timeout, stop);
  try {
    std::optional<WireMessage> first;
    while (!first) first = channel.receive(1s, deadline.token());
    if (first->type != MessageType::hello) fail_protocol(channel.peer(), "a message out of turn");
    peer.hello = Hello::decode(first->bytes, channel.peer());
    const std::lock_guard lock(mutex_);
    const auto acceptor = acceptors_.find(peer.hello.trail);
    if (acceptor == acceptors_.end()) {
      throw Refusal("no receive of the trail's name is at work on that address",
                    "add [receive.NAME] there or resume it, or give its name with as = \"NAME\" in the send");
    }
    acceptor->second(peer);
  } catch (const Error& error) {
    // Do not log a port scan or a health check.
    if (!std::string_view(error.what()).ends_with("has closed the connection")) {
      note_refusal(
          Error(error.kind(), fmt::format("refused {}: {}", channel.peer(), error.what()), error.fix()));
    }
    channel.send_failure(Refusal(fmt::format("the receiver refuses: {}", error.what()), error.fix()), stop);
  }
}

void Listener::note_refusal(const Error& error) {
  const std::lock_guard lock(mutex_);
  const Duration now = system_clock().elapsed();
  const bool is_repeat = std::exchange(last_refusal_, error.what()) == error.what();
  if (warned_at_ && now - *warned_at_ < (is_repeat ? Duration(1min) : Duration(100ms))) return;
  warned_at_ = now;
  log::warning("{}", error.cause_and_fix());
}

std::shared_ptr<Listener> Listeners::at(const HostPort& address, const std::optional<TlsFiles>& tls) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Listener> listener = listeners_[address.to_string()].lock();
  if (!listener) listeners_[address.to_string()] = listener = std::make_shared<Listener>(address, tls);
  return listener;
}

}  // namespace tandem
