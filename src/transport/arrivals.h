#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/event_count.h"
#include "trail/trail_quota.h"
#include "transport/change_stream.h"
#include "transport/route_messages.h"

namespace tandem {

struct ReceiveSettings {
  std::string name;
  Trail trail;
  uint64_t trail_limit_bytes = 0;
  std::vector<std::string> consumers;
  // Must store it durably. Called before anything is written to the trail.
  std::function<void(const TrailSource&)> store_source;
  // Notified when the trail has grown.
  EventCount& wakeups;
  ProgressBoard& board;
  Clock& clock;
};

// Writes what arrives into a trail, and skips transactions that the trail already has. Destroy it after any
// exception, or to discard a group that will never end.
class Arrivals : private ChangeSink {
 public:
  // `settings` must outlive it. A new trail begins at `start`. Throws Refusal if the receive already holds a
  // trail with another id.
  Arrivals(const ReceiveSettings& settings, const TrailSource& source, const Checkpoint& start,
           std::string peer);

  Position position() const { return writer_->synced().position; }
  Position durable() const { return durable_; }
  // Makes all that has arrived durable. Does nothing in the middle of a group.
  void persist();

  void set_manifest(const Manifest& manifest);
  void add_changes(std::string_view part) { stream_.feed(part, *this); }
  void end_group(const GroupEnd& end);
  // After end_group(). Calls `meanwhile` ten times a second while the trail is full.
  void wait_for_room(const std::stop_token& stop, const std::function<void()>& meanwhile);

 private:
  void begin(const TransactionHeader& header) override;
  void add(const Change& change) override;
  void commit() override;
  void require(bool holds) const;

  const ReceiveSettings& settings_;
  std::string peer_;
  TrailQuota quota_;
  std::optional<TrailWriter> writer_;
  ChangeStreamReader stream_{peer_};
  bool in_transaction_ = false;
  bool is_repeat_ = false;
  Position last_;
  // Since the last group.
  Traffic traffic_;
  Position durable_;
  Interval persist_interval_{settings_.clock, 200ms};
  Interval prune_interval_{settings_.clock, 1s};
};

}  // namespace tandem
