#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "base/clock.h"
#include "model/settings/endpoint.h"

namespace tandem {

// What producers and consumers share. It keeps librdkafka's header out of the rest.
class KafkaClient {
 public:
  struct Handle;

  KafkaClient(const KafkaClient&) = delete;
  KafkaClient& operator=(const KafkaClient&) = delete;

  // Throws a usage error for a setting that librdkafka does not take. Connects to nothing.
  static void check_settings(const KafkaEndpoint& endpoint);

  // These wait for the brokers no longer than the client's patience, and then throw a transient error.
  std::string cluster_id(const std::stop_token& stop);
  void ping(const std::stop_token& stop);
  bool has_topic(const std::string& topic, const std::stop_token& stop);
  // It has one partition and is not compacted, or does not exist.
  bool is_one_plain_log(const std::string& topic, const std::stop_token& stop);
  // One that exists stays as it is. Without a number of partitions it gets the brokers' default.
  void create_topic(const std::string& topic, std::optional<int> partitions, KafkaEndpoint::Settings settings,
                    const std::stop_token& stop);

 protected:
  enum class Role { producer, consumer };

  // The user's settings override `defaults`, and may not touch `fixed`.
  KafkaClient(Role role, const KafkaEndpoint& endpoint, const KafkaEndpoint::Settings& defaults,
              const KafkaEndpoint::Settings& fixed, Duration time_limit);
  ~KafkaClient();

  Handle& handle() { return *handle_; }

 private:
  std::unique_ptr<Handle> handle_;
};

// For a topic that holds only the last value of each key, and is read whole.
const KafkaEndpoint::Settings& compacted_topic();

}  // namespace tandem
