#pragma once

#include <functional>
#include <stop_token>

#include "model/settings/endpoint.h"
#include "transport/arrivals.h"

namespace tandem {

struct TopicReading {
  KafkaEndpoint endpoint;
  Duration timeout{};
  // For a trail that is still to be made: the commits after this are all that its readers need.
  std::function<Position(const TrailSource&)> first_needed;
};

// One attempt, which ends only by throwing.
[[noreturn]] void receive_from_kafka(const TopicReading& reading, const ReceiveSettings& settings,
                                     const std::stop_token& stop);

}  // namespace tandem
