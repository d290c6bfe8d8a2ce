#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "base/clock.h"
#include "base/file_system.h"
#include "model/settings/endpoint.h"

namespace tandem {

struct Event {
  const std::string& topic;
  // JSON. Without a value it is a tombstone.
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  // For the delete and the insert that make up a change of key: a header's name, and the other event's key.
  std::optional<std::pair<std::string_view, std::string_view>> other_key;
};

// How far a publisher has come. `tables` is kept apart since it seldom changes. Both are empty at first.
struct Bookmark {
  std::string position;
  std::string tables;
};

// Where events go: Kafka or standard output. For one thread. After any exception, destroy the outlet.
class EventOutlet {
 public:
  virtual ~EventOutlet() = default;

  virtual Bookmark open() = 0;
  virtual void send(const Event& event) = 0;
  // In Kafka, the events and the bookmark become visible together or not at all.
  virtual void commit(const Bookmark& bookmark) = 0;
  // Whether consumers would get a truncate after the earlier events of its table, and before the later ones.
  virtual bool keeps_truncate_in_order(const std::string& /*topic*/) { return true; }
  // Throws unless the far end answers, if there is one.
  virtual void probe() {}
};

struct EventTopics {
  KafkaEndpoint endpoint;
  std::string prefix;
  std::string publisher;
  std::optional<int> partitions;
  Duration timeout{};
};

std::unique_ptr<EventOutlet> make_kafka_event_outlet(EventTopics topics, std::stop_token stop);
// Prints each event's value on a line or, with `prints_keys`, its topic, key and value.
std::unique_ptr<EventOutlet> make_printing_outlet(FileSystem& files, std::string bookmark_path,
                                                  bool prints_keys, std::stop_token stop);

}  // namespace tandem
