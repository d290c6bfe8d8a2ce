// publish/ turns a trail into Debezium's events, for Kafka or standard output. This file has the loop.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "config/config.h"
#include "connector/source.h"
#include "model/progress/recopy_requests.h"
#include "model/progress/stage_progress.h"
#include "publish/event_outlet.h"
#include "publish/table_events.h"
#include "rules/row_transform.h"
#include "trail/capture_link.h"
#include "trail/trail.h"
#include "trail/trail_view.h"

namespace tandem {

struct PublisherSettings {
  const PublishConfig& config;
  EventSource source;
  // Appended to the commands that errors suggest.
  std::string command_suffix;
  // Changes whenever the publisher may have new tables to read.
  std::function<std::optional<uint64_t>()> goal_digest;
  // These two are for reading a table's rows.
  std::function<RuleChain()> rules;
  std::function<std::unique_ptr<Source>()> open_source;
  std::function<RecopyRequests()> recopy_requests;
  std::function<void(const RecopyRequests&)> forget_requests;
};

// One attempt, which ends only by throwing. `view` applies the publisher's rules.
[[noreturn]] void publish_trail(const PublisherSettings& settings, Trail trail, TrailView& view,
                                EventOutlet& outlet, CaptureLink& link, ProgressBoard& board, Clock& clock,
                                const std::stop_token& stop);

Error unpublished_cascade_error(const Cascade& cascade);

}  // namespace tandem
