#include "transport/kafka_channels.h"

#include <fmt/format.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/log.h"
#include "base/thread_group.h"
#include "transport/trail_topic.h"

namespace tandem {
namespace {

// A caller waits for each answer, so this many queued frames mean that something is wrong.
constexpr size_t most_waiting_frames = 1024;

// A channel's frames count from 1, so that a lost or repeated frame is noticed. Pulses and ends have 0.
struct Numbered {
  static Numbered decode(std::string_view message, const std::string& peer) {
    require_wire_preamble(message, peer);
    ByteReader in(message.substr(wire_preamble_bytes), peer);
    return {in.varint(), in.rest()};
  }

  bool is_end(const std::string& peer) const {
    return number == 0 && decode_frame(frame, peer).type == MessageType::end;
  }

  uint64_t number = 0;
  std::string_view frame;
};

void post(KafkaProducer& producer, const std::string& topic, std::string_view channel, Numbered numbered,
          const std::stop_token& stop) {
  std::string message = wire_preamble();
  put_varint(message, numbered.number);
  producer.send(topic, {channel, message.append(numbered.frame), 0}, stop);
}

void post_sign(KafkaProducer& producer, const std::string& topic, std::string_view channel, MessageType type,
               const std::stop_token& stop) {
  post(producer, topic, channel, {0, encode_frame(type, "", false, false)}, stop);
}

// Best effort: if the end frame is lost, the other side times out.
void hang_up(KafkaProducer& producer, const std::string& topic, std::string_view channel) noexcept {
  try {
    std::stop_source at_once;
    at_once.request_stop();
    post_sign(producer, topic, channel, MessageType::end, at_once.get_token());
  } catch (const std::exception&) {
    return;
  }
}

class RequestChannel : public Channel {
 public:
  RequestChannel(const KafkaEndpoint& endpoint, Duration timeout, const std::stop_token& stop)
      : peer_("the sender to " + endpoint.topic),
        requests_(endpoint.topic + requests_ending),
        timeout_(timeout),
        answers_(endpoint, endpoint.topic + answers_ending, timeout),
        producer_(endpoint, "", timeout) {
    if (!answers_.has_topic(answers_.topic(), stop)) throw out_of_reach();
    answers_.seek(answers_.offsets(stop).end);
    put_fixed(id_, random_number());
    trust();
  }

  ~RequestChannel() override { hang_up(producer_, requests_, id_); }

  const std::string& peer() const override { return peer_; }

 private:
  Error out_of_reach() const {
    return transient_error(fmt::format("the source is out of reach: {} does not answer", peer_),
                           "`tandem status` on the sending host shows why");
  }

  void put(std::string frame, const std::stop_token& stop) override {
    post(producer_, requests_, id_, {++sent_, frame}, stop);
    if (sent_ > 1) return;
    pulse_.start([this](const std::stop_token& own_stop) {
      while (true) {
        system_clock().sleep(500ms, own_stop);
        post_sign(producer_, requests_, id_, MessageType::pulse, own_stop);
      }
    });
  }

  std::optional<std::string> take(Duration at_most, const std::stop_token& stop) override {
    Clock& clock = system_clock();
    for (const Duration start = clock.elapsed(); clock.elapsed() - start <= at_most;) {
      const Duration before = clock.elapsed();
      const auto message = answers_.next(at_most, stop);
      silence_ = message ? Duration() : silence_ + clock.elapsed() - before;
      if (silence_ > timeout_) throw out_of_reach();
      if (!message || message->key != id_) continue;
      const Numbered numbered = Numbered::decode(message->value, peer_);
      if (numbered.is_end(peer_)) throw out_of_reach();
      if (numbered.number == 0) continue;
      if (numbered.number != ++taken_) fail_protocol(peer_, "frames out of order");
      return std::string(numbered.frame);
    }
    return std::nullopt;
  }

  std::string peer_;
  std::string requests_;
  Duration timeout_;
  KafkaConsumer answers_;
  KafkaProducer producer_;
  std::string id_;
  uint64_t sent_ = 0;
  uint64_t taken_ = 0;
  Duration silence_{};
  ThreadGroup pulse_;
};

}  // namespace

struct KafkaExchange::Mailbox {
  void add(const Numbered& numbered, const std::string& peer) {
    const std::lock_guard lock(mutex);
    heard_at = system_clock().elapsed();
    is_closed = is_closed || numbered.is_end(peer) || frames.size() > most_waiting_frames ||
                (numbered.number != 0 && numbered.number != ++count);
    if (numbered.number != 0 && !is_closed) frames.emplace_back(numbered.frame);
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable_any changed;
  std::deque<std::string> frames;
  uint64_t count = 0;
  Duration heard_at{};
  bool is_closed = false;
};

class KafkaExchange::AnswerChannel : public Channel {
 public:
  AnswerChannel(const KafkaExchange& exchange, std::string_view id, std::shared_ptr<Mailbox> mailbox)
      : producer_(exchange.producer_),
        answers_(exchange.answers_),
        timeout_(exchange.timeout_),
        id_(id),
        mailbox_(std::move(mailbox)) {
    trust();
  }

  ~AnswerChannel() override { hang_up(*producer_, answers_, id_); }

  const std::string& peer() const override { return peer_; }

 private:
  void require_open() const {
    const std::lock_guard lock(mailbox_->mutex);
    if (mailbox_->is_closed || system_clock().elapsed() - mailbox_->heard_at > timeout_)
      throw transient_error(peer_ + " has gone");
  }

  void put(std::string frame, const std::stop_token& stop) override {
    require_open();
    post(*producer_, answers_, id_, {++sent_, frame}, stop);
  }

  std::optional<std::string> take(Duration at_most, const std::stop_token& stop) override {
    require_open();
    std::unique_lock lock(mailbox_->mutex);
    mailbox_->changed.wait_for(lock, stop, at_most,
                               [&] { return mailbox_->is_closed || !mailbox_->frames.empty(); });
    throw_if_stopped(stop);
    if (mailbox_->frames.empty()) return std::nullopt;
    std::string frame = std::move(mailbox_->frames.front());
    mailbox_->frames.pop_front();
    return frame;
  }

  std::string peer_ = "a reader of the topic";
  std::shared_ptr<KafkaProducer> producer_;
  std::string answers_;
  Duration timeout_;
  std::string id_;
  std::shared_ptr<Mailbox> mailbox_;
  uint64_t sent_ = 0;
};

KafkaExchange::KafkaExchange(const KafkaEndpoint& endpoint, Duration timeout, const std::stop_token& stop)
    : answers_(endpoint.topic + answers_ending),
      timeout_(timeout),
      requests_(endpoint, endpoint.topic + requests_ending, timeout),
      producer_(std::make_shared<KafkaProducer>(endpoint, "", timeout)) {
  requests_.seek(requests_.offsets(stop).end);
}

std::unique_ptr<Channel> KafkaExchange::await_call(const std::stop_token& stop) {
  while (true) {
    if (pulse_interval_.due()) {
      std::erase_if(mailboxes_, [](const auto& entry) { return entry.second.expired(); });
      for (const auto& [id, mailbox] : mailboxes_)
        post_sign(*producer_, answers_, id, MessageType::pulse, stop);
    }
    const auto message = requests_.next(1s, stop);
    if (!message) continue;
    const Numbered numbered = Numbered::decode(message->value, requests_.topic());
    const auto known = mailboxes_.find(message->key);
    if (const auto mailbox = known == mailboxes_.end() ? nullptr : known->second.lock()) {
      mailbox->add(numbered, requests_.topic());
    } else if (numbered.number == 1) {
      const auto fresh = std::make_shared<Mailbox>();
      fresh->add(numbered, requests_.topic());
      mailboxes_[std::string(message->key)] = fresh;
      return std::make_unique<AnswerChannel>(*this, message->key, fresh);
    } else if (!numbered.is_end(requests_.topic())) {
      post_sign(*producer_, answers_, message->key, MessageType::end, stop);
    }
  }
}

std::unique_ptr<Channel> connect_through_kafka(const KafkaEndpoint& endpoint, Duration timeout,
                                               const std::stop_token& stop) {
  return std::make_unique<RequestChannel>(endpoint, timeout, stop);
}

}  // namespace tandem
