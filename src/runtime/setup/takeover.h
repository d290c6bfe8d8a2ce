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

// The id that all hosts derive for a stage that has none yet. Nothing if the stage is not shared.
std::optional<std::string> shared_stage_id(const Setup& setup, const std::string& stage,
                                           const std::stop_token& stop);

// Call with the capture's database lock held. If another host wrote the topic last, this host's trail resumes
// from the topic's end. Unless `must_ask`, a capture with a trail starts even if Kafka does not answer.
void take_over_capture(const Setup& setup, const SendConfig& mirror, Source& source, bool must_ask,
                       const std::stop_token& stop);

// For TopicWriter::standby_files: the files that a standby needs. Both arguments must outlive the result.
std::function<std::optional<StandbyFiles>()> watch_standby_files(const Setup& setup,
                                                                 const SendConfig& mirror);

// By stage: the encoded Renames that a host with an empty disk will inherit. Empty if Kafka does not answer.
std::map<std::string, std::string> renames_in_kafka(const SendConfig& mirror, const std::stop_token& stop);

// Frees the topic for another trail, if it holds the trail of `capture_id`.
void give_up_topic(const SendConfig& send, const std::string& capture_id);

}  // namespace tandem
