// The sender makes every connection, so only the receiver needs an open port. Besides the channel for the
// trail, the sender keeps a spare channel open, on which the receiver can send a request to the source.

#include "transport/socket_outlet.h"

#include "transport/socket_channel.h"

namespace tandem {
namespace {

class SocketOutlet : public Outlet {
 public:
  SocketOutlet(ReceiverAddress receiver, std::stop_token stop)
      : receiver_(std::move(receiver)), stop_(std::move(stop)) {
    if (receiver_.tls) tls_.emplace(*receiver_.tls);
  }

  Checkpoint open(const TrailSource& source, const Checkpoint& start,
                  const Checkpoint& /*released*/) override {
    hello_ = {receiver_.trail, 0, source, start};
    channel_ = connect(stop_);
    const Welcome welcome = Welcome::decode(channel_->await(MessageType::welcome, stop_), channel_->peer());
    hello_.session = welcome.session;
    return {welcome.resume};
  }

  Duration heartbeat_interval() const override { return 250ms; }
  void set_manifest(const Manifest& manifest) override {
    channel_->send(MessageType::manifest, manifest.encode(), stop_);
  }

  // Also drains receipts, which would otherwise fill the incoming queue and keep pulses from being read.
  void add_changes(std::string_view part) override {
    channel_->send(MessageType::changes, part, stop_);
    receipt();
  }

  void end_group(const GroupEnd& end) override {
    channel_->send(MessageType::checkpoint, end.encode(), stop_);
  }

  std::optional<Receipt> receipt() override {
    try {
      while (const auto message = channel_->receive({}, {})) {
        if (message->type != MessageType::receipt) fail_protocol(channel_->peer(), "a message out of turn");
        receipt_ = Receipt::decode(message->bytes, channel_->peer());
      }
    } catch (const Error&) {
      // The next heartbeat reports a connection that is lost.
      if (!channel_->is_broken()) throw;
    }
    return receipt_;
  }

  std::unique_ptr<Channel> await_call(const std::stop_token& stop) override {
    std::unique_ptr<SocketChannel> channel = connect(stop);
    channel->wait_for_input(stop);
    return channel;
  }

 private:
  std::unique_ptr<SocketChannel> connect(const std::stop_token& stop) const {
    auto socket = Socket::connect(receiver_.address, receiver_.timeout, stop);
    if (tls_) socket->connect_tls(*tls_, receiver_.name);
    auto channel = std::make_unique<SocketChannel>(std::move(socket), receiver_.timeout, true);
    channel->trust();
    channel->send(MessageType::hello, hello_.encode(), stop);
    return channel;
  }

  ReceiverAddress receiver_;
  std::stop_token stop_;
  std::optional<TlsContext> tls_;
  Hello hello_;
  std::unique_ptr<SocketChannel> channel_;
  std::optional<Receipt> receipt_;
};

}  // namespace

std::unique_ptr<Outlet> make_socket_outlet(ReceiverAddress receiver, std::stop_token stop) {
  return std::make_unique<SocketOutlet>(std::move(receiver), std::move(stop));
}

}  // namespace tandem
