#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kafka/client.h"

namespace tandem {

struct KafkaRecord {
  // nullopt is Kafka's null.
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  // If unset, the key decides, with the same hash as Java's clients.
  std::optional<int> partition;
  std::vector<std::pair<std::string_view, std::string_view>> headers;
};

// Writes each partition in order, without repeats. After any exception, do not use the producer again.
class KafkaProducer : public KafkaClient {
 public:
  // With a `transactional_id` it writes in transactions, and is for one thread. Otherwise it is thread-safe.
  KafkaProducer(const KafkaEndpoint& endpoint, const std::string& transactional_id, Duration time_limit,
                const KafkaEndpoint::Settings& defaults = {});
  ~KafkaProducer();

  // Shuts out any earlier producer with the same id, and ends the transaction that it has left open.
  void fence(const std::stop_token& stop);
  // Copies the record, and waits only while the send queue is full.
  void send(const std::string& topic, const KafkaRecord& record, const std::stop_token& stop);
  // Returns once all that was sent is durable and visible. Does nothing without a `transactional_id`.
  void commit(const std::stop_token& stop);

 private:
  void throw_if_undelivered();

  bool is_transactional_;
  bool in_transaction_ = false;
};

}  // namespace tandem
