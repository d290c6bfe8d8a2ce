#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/event_count.h"
#include "model/change.h"
#include "model/progress/stage_progress.h"
#include "trail/trail.h"
#include "trail/trail_view.h"
#include "transport/channel.h"
#include "transport/route_messages.h"

namespace tandem {

// Where a send puts its trail. Its calls throw Stopped soon after the stop that it was made with.
class Outlet {
 public:
  virtual ~Outlet() = default;

  // Says from where to go on. `start` is the oldest that the sender can, and `released` what it last knew to
  // have arrived.
  virtual Checkpoint open(const TrailSource& source, const Checkpoint& start, const Checkpoint& released) = 0;
  virtual Duration heartbeat_interval() const = 0;
  virtual void set_manifest(const Manifest& manifest) = 0;
  virtual void add_changes(std::string_view part) = 0;
  virtual void end_group(const GroupEnd& end) = 0;
  // The latest, without waiting. Nothing before the first.
  virtual std::optional<Receipt> receipt() = 0;
  // After open(), and from one other thread: waits until the far end wants something of the source.
  virtual std::unique_ptr<Channel> await_call(const std::stop_token& stop) = 0;
};

struct SendSettings {
  std::string cursor;
  TrailSource source;
  // As in GroupEnd, for all that is in the trail now.
  std::function<int64_t()> complete_at_us;
  // Once the outlet is open; then after each group, with how far the trail has been read and is durable.
  std::function<void()> on_open;
  std::function<void(Position read, Position durable)> on_progress;
};

// One attempt, which ends only by throwing. `bell` rings when the trail has grown.
[[noreturn]] void send_trail(const Trail& trail, TrailView& view, Outlet& outlet,
                             const SendSettings& settings, EventCount& wakeups, ProgressBoard& board,
                             Clock& clock, const std::stop_token& stop);

}  // namespace tandem
