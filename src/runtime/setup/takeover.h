// With a trail in Kafka, hosts that run the same config stand by for each other. They derive the same ids for
// their stages, so the stages' locks in the databases pick the one that works.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "runtime/setup/setup.h"
#include "transport/trail_topic.h"

namespace tandem {

// For a stage that has no id yet. Nothing if it is not shared, and any will do.
std::optional<std::string> shared_stage_id(const Setup& setup, const std::string& stage,
                                           const std::stop_token& stop);

// With the capture's lock held. If another host wrote the topic last, it makes this host's trail go on from
// there. Unless it `must_ask`, a capture that has a trail starts even if Kafka does not answer.
void take_over_capture(const Setup& setup, const SendConfig& mirror, Source& source, bool must_ask,
                       const std::stop_token& stop);

// As TopicWriter::keepsakes. Both arguments must outlive it.
std::function<std::optional<StandbyFiles>()> watch_keepsakes(const Setup& setup, const SendConfig& mirror);

// By stage: the earlier names that a host with an empty disk will take over. None if Kafka does not answer.
std::map<std::string, std::string> renames_in_kafka(const SendConfig& mirror, const std::stop_token& stop);

// Lets another trail use the topic, if it holds that capture's.
void give_up_topic(const SendConfig& send, const std::string& capture_id);

}  // namespace tandem
