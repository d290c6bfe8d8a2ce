// A trail in Kafka is one partition of groups, and a compacted topic beside it for all that must not expire;
// see docs/internals/wire-format.md.

#pragma once

#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "kafka/consumer.h"
#include "kafka/producer.h"
#include "transport/frame.h"
#include "transport/route_messages.h"

namespace tandem {

// Files of the state folder that a standby needs, by name.
using StandbyFiles = std::map<std::string, std::string>;

struct TopicState {
  // Grows with each write.
  uint64_t serial = 0;
  // Grows each time that the topic has been given up.
  uint64_t generation = 0;
  // The id of the send that writes the topic. Empty, like all below, while the topic is given up.
  std::string writer;
  TrailSource source;
  // The topic had reached at least this checkpoint when the state was written.
  Checkpoint reached;
  Manifest manifest;
  StandbyFiles standby_files;
};

// One message of the trail's own topic.
struct TopicEntry {
  static TopicEntry decode(std::string_view message, const std::string& topic);
  std::string encode() const;

  uint64_t generation = 0;
  // The serial of the TopicState that this entry needs.
  uint64_t serial = 0;
  // Its group holds the commits after this.
  Checkpoint from;
  // Counts from 0 within the group. A 0 discards any earlier group that has not ended.
  uint64_t number = 0;
  std::string_view frame;
};

// For one thread. `stop` is for all its calls.
class TrailTopic {
 public:
  TrailTopic(KafkaEndpoint endpoint, Duration time_limit, std::stop_token stop);

  const KafkaEndpoint& endpoint() const { return endpoint_; }
  // Differs from that of any other topic, on whichever cluster.
  std::string identity();
  // Exact only after fence().
  TopicState read_state();
  // Where the last whole group ends. Nothing if all have expired.
  std::optional<Checkpoint> last_checkpoint(uint64_t generation);
  // Places entries() at or before the group that has the commits just after `position`, if it is still there.
  void seek(uint64_t generation, Position position);
  KafkaConsumer& entries();

  // Creates the topics, and shuts out any other writer. The calls below need it.
  void fence();
  // Increments `state.serial` first.
  void write_state(TopicState& state);
  void write(const TopicEntry& entry);
  void commit() { producer_->commit(stop_); }

 private:
  using Place = std::pair<uint64_t, Position>;

  // Binary search for the first offset whose entry is at or after `place`. `before` gets the place of the
  // entry before that offset.
  int64_t find(Place place, std::optional<Place>& before);

  KafkaEndpoint endpoint_;
  Duration time_limit_;
  std::stop_token stop_;
  KafkaConsumer states_;
  std::optional<KafkaConsumer> entries_;
  std::optional<KafkaProducer> producer_;
};

inline const std::string requests_ending = ".requests";
inline const std::string answers_ending = ".answers";

}  // namespace tandem
