// The receiver never connects to the sender. The sender opens one channel for the trail, and spare channels
// that carry its session number. A stage or command that needs the source connects to a Unix socket here, and
// is relayed to a spare channel. A new sender starts a new session, which drops the old spares.

#include "transport/socket_receiver.h"

#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "base/log.h"

namespace tandem {
namespace {

// Long, since a local peer falls silent only if its process is suspended.
constexpr Duration local_timeout = 1min;
constexpr Duration spare_timeout = 3s;
constexpr size_t most_spares = 4;

// The sender and the spare channels that the listener has accepted for one trail. Thread-safe.
class AcceptQueue {
 public:
  AcceptQueue(Listener& listener, const ListenerSettings& reception, std::string trail)
      : listener_(listener), trail_(std::move(trail)) {
    listener.add_acceptor(trail_, [this, &reception](Peer& peer) {
      reception.admit(peer.channel->peer_names());
      peer.channel->set_longest_silence(reception.timeout);
      peer.channel->trust();
      let_in(peer);
    });
  }
  AcceptQueue(const AcceptQueue&) = delete;
  AcceptQueue& operator=(const AcceptQueue&) = delete;
  ~AcceptQueue() { listener_.remove_acceptor(trail_); }

  std::optional<Peer> take_sender(Duration at_most, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, at_most, [&] { return sender_.has_value(); });
    throw_if_stopped(stop);
    return std::exchange(sender_, std::nullopt);
  }

  // 0 for none. Drops the spare channels of the previous session.
  void set_session(uint64_t session) {
    const std::lock_guard lock(mutex_);
    session_ = session;
    spares_.clear();
  }

  // Null if no spare channel comes within `spare_timeout`.
  std::unique_ptr<SocketChannel> take_spare(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto has_spare = [&] {
      std::erase_if(spares_, std::mem_fn(&SocketChannel::is_broken));
      return !spares_.empty();
    };
    if (!changed_.wait_for(lock, stop, spare_timeout, has_spare)) return nullptr;
    std::unique_ptr<SocketChannel> spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }

 private:
  void let_in(Peer& peer) {
    const std::lock_guard lock(mutex_);
    if (peer.hello.session == 0) {
      sender_ = std::move(peer);
    } else if (peer.hello.session == session_) {
      if (spares_.size() == most_spares) spares_.pop_front();
      spares_.push_back(std::move(peer.channel));
    }
    changed_.notify_all();
  }

  Listener& listener_;
  std::string trail_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Peer> sender_;
  uint64_t session_ = 0;
  std::deque<std::unique_ptr<SocketChannel>> spares_;
};

// Relays messages both ways until either end has gone.
void relay_channels(Channel& local, Channel& far, const std::stop_token& stop) {
  std::stop_source done;
  const std::stop_callback pass_on(stop, [&] { done.request_stop(); });
  const auto relay = [&](Channel& from, Channel& to) {
    try {
      while (true) {
        if (const auto message = from.receive(1s, done.get_token()))
          to.send(message->type, message->bytes, done.get_token());
      }
    } catch (const std::exception&) {
      done.request_stop();
    }
  };
  const std::jthread requests([&] { relay(local, far); });
  relay(far, local);
}

void serve_local_channels(Port& port, AcceptQueue& accept_queue, const std::string& name,
                          const std::stop_token& stop) {
  for (ThreadGroup channels;;) {
    auto local = std::make_shared<SocketChannel>(port.accept(stop), local_timeout, false);
    channels.start([local, &accept_queue, &name](const std::stop_token& own_stop) {
      local->trust();
      if (const auto far = accept_queue.take_spare(own_stop)) return relay_channels(*local, *far, own_stop);
      local->await(own_stop);
      local->send_failure(
          transient_error(fmt::format("the source is out of reach: no sender is connected to {}", name),
                          "`tandem status` on the sending host shows why"),
          own_stop);
    });
  }
}

class Receiver {
 public:
  Receiver(Listener& listener, const ListenerSettings& reception, const ReceiveSettings& settings,
           std::stop_token stop)
      : listener_(listener), reception_(reception), settings_(settings), stop_(std::move(stop)) {
    channels_.start([this](const std::stop_token& own_stop) {
      serve_local_channels(channel_port_, accept_queue_, settings_.name, own_stop);
    });
  }

  [[noreturn]] void run() {
    while (true) {
      if (!arrivals_) show_absence();
      try {
        if (auto peer = accept_queue_.take_sender(arrivals_ ? 0ms : 200ms, stop_)) welcome(std::move(*peer));
        if (const auto message = arrivals_ ? next_message() : std::nullopt) take(*message);
      } catch (const Stopped&) {
        if (!arrivals_) throw;
        // A sender that is run once needs this last receipt.
        arrivals_->persist();
        send_receipt();
        throw;
      }
    }
  }

 private:
  void show_absence() {
    const std::string refusal = listener_.last_refusal();
    settings_.board.update([&](StageProgress& progress) {
      progress.connected = false;
      progress.cut_off_because =
          fmt::format("no sender is connected{}{}", refusal.empty() ? "" : "; last ", refusal);
    });
  }

  // A sender with another trail is refused without disconnecting the rightful sender.
  void welcome(Peer peer) {
    const Hello& hello = peer.hello;
    const bool is_other =
        settings_.trail.exists() && settings_.trail.oldest_segment().trail_id != hello.source.trail_id;
    if (!is_other) part();
    try {
      arrivals_ = std::make_unique<Arrivals>(settings_, hello.source, hello.start, peer.channel->peer());
    } catch (const Refusal& refusal) {
      if (warning_interval_.due() || !std::exchange(has_warned_, true))
        log::warning("{}", refusal.cause_and_fix());
      return tell(*peer.channel, [&](Channel& channel) { channel.send_failure(refusal, {}); });
    }
    reception_.remember(peer.channel->peer_names());
    sender_ = std::move(peer.channel);
    const Welcome welcome{random_number() | 1, arrivals_->position()};
    accept_queue_.set_session(welcome.session);
    log::info("receiving from {}, after position {}", sender_->peer(), welcome.resume.to_string());
    tell(*sender_, [&](Channel& channel) { channel.send(MessageType::welcome, welcome.encode(), {}); });
  }

  void part() {
    arrivals_.reset();
    sender_.reset();
    last_receipt_.clear();
    accept_queue_.set_session(0);
  }

  // Ignores a failure to send, since the next read reports the lost connection.
  static void tell(Channel& channel, const std::function<void(Channel&)>& send) {
    try {
      send(channel);
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }

  std::optional<WireMessage> next_message() {
    if (receipt_interval_.due()) send_receipt();
    try {
      return sender_->receive(100ms, stop_);
    } catch (const Error& error) {
      log::warning("{}", error.what());
      part();
      return std::nullopt;
    }
  }

  void take(const WireMessage& message) {
    const std::string& peer = sender_->peer();
    if (message.type == MessageType::changes) return arrivals_->add_changes(message.bytes);
    if (message.type == MessageType::manifest) {
      ByteReader in(message.bytes, peer);
      return arrivals_->set_manifest(Manifest::decode(in));
    }
    if (message.type != MessageType::checkpoint) fail_protocol(peer, "a message out of turn");
    arrivals_->end_group(GroupEnd::decode(message.bytes, peer));
    arrivals_->wait_for_room(stop_, [&] { send_receipt(); });
  }

  void send_receipt() {
    Receipt receipt{arrivals_->durable()};
    reception_.report(receipt);
    // Skip repeats: a sender that is blocked on a full trail reads no receipts, so they would pile up.
    std::string encoded = receipt.encode();
    if (encoded == last_receipt_) return;
    tell(*sender_, [&](Channel& channel) { channel.send(MessageType::receipt, encoded, stop_); });
    last_receipt_ = std::move(encoded);
  }

  Listener& listener_;
  const ListenerSettings& reception_;
  const ReceiveSettings& settings_;
  std::stop_token stop_;
  AcceptQueue accept_queue_{listener_, reception_, settings_.name};
  Port channel_port_{reception_.channel_path};
  std::unique_ptr<SocketChannel> sender_;
  std::unique_ptr<Arrivals> arrivals_;
  std::string last_receipt_;
  Interval receipt_interval_{settings_.clock, 100ms};
  Interval warning_interval_{settings_.clock, 1min};
  bool has_warned_ = false;
  ThreadGroup channels_;
};

}  // namespace

void receive_from_senders(Listener& listener, const ListenerSettings& reception,
                          const ReceiveSettings& settings, const std::stop_token& stop) {
  Receiver(listener, reception, settings, stop).run();
}

std::unique_ptr<Channel> connect_through_receive(const std::string& channel_path, const std::string& name) {
  auto socket = Socket::dial_local(channel_path, "the route of " + name);
  if (!socket) {
    throw transient_error(fmt::format("the source is out of reach while {} is not receiving", name),
                          "`tandem run` starts it");
  }
  auto channel = std::make_unique<SocketChannel>(std::move(socket), local_timeout, false);
  channel->trust();
  return channel;
}

}  // namespace tandem
