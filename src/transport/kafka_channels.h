// Lines to the source through two topics, which all lines share. A message's key names its line.

#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "kafka/consumer.h"
#include "kafka/producer.h"
#include "transport/channel.h"

namespace tandem {

// For one thread, though its lines may be used by others, and outlive it.
class KafkaExchange {
 public:
  KafkaExchange(const KafkaEndpoint& endpoint, Duration timeout, const std::stop_token& stop);

  // Must be called all the time, since it also feeds the lines that are open.
  std::unique_ptr<Channel> await_call(const std::stop_token& stop);

 private:
  class Line;
  struct Mailbox;

  std::string answers_;
  Duration timeout_;
  KafkaConsumer requests_;
  std::shared_ptr<KafkaProducer> producer_;
  std::map<std::string, std::weak_ptr<Mailbox>, std::less<>> mailboxes_;
  Interval pulse_interval_{system_clock(), 500ms};
};

std::unique_ptr<Channel> dial_through_kafka(const KafkaEndpoint& endpoint, Duration timeout,
                                            const std::stop_token& stop);

}  // namespace tandem
