// Channels to the source through two topics, for requests and for answers, which all channels share. A Kafka
// message's key names its channel.

#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "kafka/consumer.h"
#include "kafka/producer.h"
#include "transport/channel.h"

namespace tandem {

// The answering end. For one thread, though its channels may be used by other threads, and may outlive it.
class KafkaExchange {
 public:
  KafkaExchange(const KafkaEndpoint& endpoint, Duration timeout, const std::stop_token& stop);

  // Returns the next new channel. Must be called continuously, since it also delivers to the open channels.
  std::unique_ptr<Channel> await_call(const std::stop_token& stop);

 private:
  class AnswerChannel;
  struct Mailbox;

  std::string answers_;
  Duration timeout_;
  KafkaConsumer requests_;
  std::shared_ptr<KafkaProducer> producer_;
  std::map<std::string, std::weak_ptr<Mailbox>, std::less<>> mailboxes_;
  Interval pulse_interval_{system_clock(), 500ms};
};

std::unique_ptr<Channel> connect_through_kafka(const KafkaEndpoint& endpoint, Duration timeout,
                                               const std::stop_token& stop);

}  // namespace tandem
