#pragma once

#include <functional>
#include <stop_token>

#include "model/settings/endpoint.h"
#include "transport/arrivals.h"

namespace tandem {

struct TopicReading {
  KafkaEndpoint endpoint;
  Duration timeout{};
  // Asked only if the trail does not exist yet. Its readers need only the commits after the result.
  std::function<Position(const TrailSource&)> first_needed;
};

// One attempt, which ends only by throwing.
[[noreturn]] void receive_from_kafka(const TopicReading& reading, const ReceiveSettings& settings,
                                     const std::stop_token& stop);

}  // namespace tandem
