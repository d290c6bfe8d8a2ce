// Kafka's transactions serve only to fence a writer that has been replaced, and to commit the state together
// with the entries. One may end in the middle of a group, so a group can be of any size.

#include "transport/kafka_outlet.h"

#include <fmt/format.h>
#include <utility>

#include "transport/kafka_channels.h"

namespace tandem {
namespace {

constexpr Duration longest_kafka_transaction = 5s;

class KafkaOutlet : public Outlet {
 public:
  KafkaOutlet(const KafkaEndpoint& endpoint, TopicWriter writer, const std::stop_token& stop)
      : writer_(std::move(writer)), topic_(endpoint, writer_.timeout, stop) {}

  Checkpoint open(const TrailSource& source, const Checkpoint& start, const Checkpoint& released) override {
    // Check the state before fencing too, since a fence would shut out the rightful writer.
    read_state(source);
    topic_.fence();
    read_state(source);
    if (state_.writer.empty()) {
      reached_ = start;
    } else {
      reached_ = topic_.last_checkpoint(state_.generation)
                     .value_or(released.position > state_.reached.position ? released : state_.reached);
      receipt_ = {reached_.position, reached_.position};
    }
    is_state_old_ = state_.writer != writer_.id || state_.source != source;
    state_.writer = writer_.id;
    state_.source = source;
    return reached_;
  }

  Duration heartbeat_interval() const override { return 1s; }

  void set_manifest(const Manifest& manifest) override {
    is_state_old_ = is_state_old_ || state_.manifest != manifest;
    state_.manifest = manifest;
  }

  void add_changes(std::string_view part) override {
    write(MessageType::changes, part);
    if (commit_interval_.due()) topic_.commit();
  }

  void end_group(const GroupEnd& end) override {
    if (auto standby_files = writer_.standby_files ? writer_.standby_files() : std::nullopt;
        standby_files && standby_files != state_.standby_files) {
      state_.standby_files = std::move(*standby_files);
      is_state_old_ = true;
    }
    write(MessageType::checkpoint, end.encode());
    topic_.commit();
    reached_ = end.reached;
    number_ = 0;
    receipt_ = {reached_.position, reached_.position};
  }

  std::optional<Receipt> receipt() override { return receipt_; }

  std::unique_ptr<Channel> await_call(const std::stop_token& stop) override {
    try {
      if (!exchange_) exchange_.emplace(topic_.endpoint(), writer_.timeout, stop);
      return exchange_->await_call(stop);
    } catch (const Error&) {
      exchange_.reset();
      throw;
    }
  }

 private:
  void read_state(const TrailSource& source) {
    state_ = topic_.read_state();
    if (state_.writer.empty()) return;
    require_own_topic(state_, source.capture_id, topic_.endpoint());
    if (writer_.standby_files && state_.writer != writer_.id) writer_.give_way();
    if (state_.source.trail_id != source.trail_id) {
      throw operator_error(
          fmt::format("the topic {} holds an earlier trail of this capture", topic_.endpoint().topic),
          fmt::format("give that up with `tandem teardown {}`", writer_.name));
    }
  }

  void write(MessageType type, std::string_view bytes) {
    if (std::exchange(is_state_old_, false)) {
      state_.reached = reached_;
      topic_.write_state(state_);
    }
    topic_.write(
        {state_.generation, state_.serial, reached_, number_++, encode_frame(type, bytes, false, true)});
  }

  TopicWriter writer_;
  TrailTopic topic_;
  TopicState state_;
  bool is_state_old_ = false;
  Checkpoint reached_;
  uint64_t number_ = 0;
  std::optional<Receipt> receipt_;
  Interval commit_interval_{system_clock(), longest_kafka_transaction};
  std::optional<KafkaExchange> exchange_;
};

}  // namespace

void require_own_topic(const TopicState& state, const std::string& capture_id,
                       const KafkaEndpoint& endpoint) {
  if (state.writer.empty() || state.source.capture_id == capture_id) return;
  throw operator_error(
      fmt::format("the topic {} holds the changes of another capture, {}", endpoint.topic,
                  state.source.capture_id),
      "give each trail a topic of its own, or `tandem teardown` the send that wrote this one");
}

std::unique_ptr<Outlet> make_kafka_outlet(const KafkaEndpoint& endpoint, TopicWriter writer,
                                          const std::stop_token& stop) {
  return std::make_unique<KafkaOutlet>(endpoint, std::move(writer), stop);
}

}  // namespace tandem
