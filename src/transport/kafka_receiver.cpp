#include "transport/kafka_receiver.h"

#include <fmt/format.h>
#include <utility>

#include "base/log.h"
#include "transport/trail_topic.h"

namespace tandem {
namespace {

class TopicReader {
 public:
  TopicReader(const TopicReading& reading, const ReceiveSettings& settings, std::stop_token stop)
      : reading_(reading),
        settings_(settings),
        stop_(std::move(stop)),
        topic_(reading.endpoint, reading.timeout, stop_) {}

  [[noreturn]] void run() {
    await_state(1);
    if (settings_.trail.exists()) open({});
    topic_.seek(state_.generation, arrivals_ ? arrivals_->position() : reading_.first_needed(state_.source));
    for (Duration heard_at = settings_.clock.elapsed();;) {
      if (const auto message = topic_.entries().next(1s, stop_)) {
        take(TopicEntry::decode(message->value, name_));
        heard_at = settings_.clock.elapsed();
      }
      const bool is_silent = settings_.clock.elapsed() - heard_at > reading_.timeout;
      if (is_silent && arrivals_ && state_.reached.position > arrivals_->position())
        require_no_gap_if_empty();
      if (is_silent) require_same_generation();
      if (std::exchange(is_silent_, is_silent) != is_silent)
        say_cut_off(is_silent ? "nothing is being sent to " + name_ : "");
    }
  }

 private:
  void say_cut_off(const std::string& why) {
    settings_.board.update([&](StageProgress& progress) { progress.cut_off_because = why; });
  }

  // The state is in another topic, so its commit may show a moment after the entries that need it.
  void await_state(uint64_t serial) {
    const Duration start = settings_.clock.elapsed();
    for (state_ = topic_.read_state(); state_.serial < serial || state_.writer.empty();
         state_ = topic_.read_state()) {
      if (state_.writer.empty()) say_cut_off("nothing is being sent to " + name_);
      if (serial > 1 && settings_.clock.elapsed() - start > reading_.timeout) throw started_anew();
      settings_.clock.sleep(state_.writer.empty() ? 500ms : 10ms, stop_);
    }
    say_cut_off({});
  }

  void open(const Checkpoint& start) {
    arrivals_.reset();
    try {
      arrivals_.emplace(settings_, state_.source, start, "the topic " + name_);
    } catch (const Refusal& refusal) {
      throw operator_error(refusal.what(), refusal.fix());
    }
    arrivals_->set_manifest(state_.manifest);
  }

  Error gap(Position next) const {
    return operator_error(
        fmt::format("the topic {} no longer has the changes from position {} to {}: its retention has passed",
                    name_, arrivals_->position().to_string(), next.to_string()),
        fmt::format(
            "raise its retention; then `tandem teardown {}`, and `tandem recopy APPLY --all` for each apply",
            settings_.name));
  }

  void require_no_gap_if_empty() {
    const auto [first, end] = topic_.entries().offsets(stop_);
    if (first == end) throw gap(state_.reached.position);
  }

  // Topics that were deleted and created again start their serials anew, so a lower serial counts too.
  void require_same_generation() {
    if (!state_interval_.due()) return;
    const TopicState now = topic_.read_state();
    if (now.generation != state_.generation || now.serial < state_.serial) throw started_anew();
  }

  Error started_anew() const {
    return transient_error(fmt::format("the topic {} has been started anew", name_));
  }

  void begin_group(const TopicEntry& entry) {
    if (!arrivals_ || is_in_group_) open(entry.from);
    if (entry.from.position > arrivals_->position()) throw gap(entry.from.position);
    is_in_group_ = true;
    number_ = 0;
  }

  void take(const TopicEntry& entry) {
    if (entry.serial > state_.serial) {
      const TrailSource before = state_.source;
      await_state(entry.serial);
      if (arrivals_ && state_.source != before) throw transient_error("the sender's settings have changed");
      if (arrivals_) arrivals_->set_manifest(state_.manifest);
    }
    if (entry.generation != state_.generation) return require_same_generation();
    if (entry.number == 0) begin_group(entry);
    // The start of the oldest group may have expired.
    if (!is_in_group_) return;
    if (entry.number != number_++) fail_protocol("the topic " + name_, "entries out of order");
    const WireMessage message = decode_frame(entry.frame, name_);
    if (message.type == MessageType::changes) return arrivals_->add_changes(message.bytes);
    arrivals_->end_group(GroupEnd::decode(message.bytes, name_));
    is_in_group_ = false;
    arrivals_->wait_for_room(stop_, [] {});
  }

  const TopicReading& reading_;
  const ReceiveSettings& settings_;
  std::stop_token stop_;
  TrailTopic topic_;
  std::string name_ = reading_.endpoint.topic;
  TopicState state_;
  std::optional<Arrivals> arrivals_;
  bool is_in_group_ = false;
  uint64_t number_ = 0;
  bool is_silent_ = false;
  Interval state_interval_{settings_.clock, 2s};
};

}  // namespace

void receive_from_kafka(const TopicReading& reading, const ReceiveSettings& settings,
                        const std::stop_token& stop) {
  TopicReader(reading, settings, stop).run();
}

}  // namespace tandem
