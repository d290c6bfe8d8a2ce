#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "transport/sender.h"
#include "transport/trail_topic.h"

namespace tandem {

struct TopicWriter {
  // The send's name and id.
  std::string name;
  std::string id;
  Duration timeout{};
  // Unset unless standbys may take over. Returns nothing if the files are unchanged since the last call.
  std::function<std::optional<StandbyFiles>()> standby_files;
  // Called if a standby has taken over. Must throw.
  std::function<void()> give_way;
};

std::unique_ptr<Outlet> make_kafka_outlet(const KafkaEndpoint& endpoint, TopicWriter writer,
                                          const std::stop_token& stop);

// Throws if the topic is in use for another capture's changes.
void require_own_topic(const TopicState& state, const std::string& capture_id, const KafkaEndpoint& endpoint);

}  // namespace tandem
