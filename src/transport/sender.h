// transport/ carries a trail to another host, over a socket or through Kafka, and carries that host's
// requests back to the source. Start with send_trail() here, and with arrivals.h for the receiving end.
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

  // Returns where to resume. `start` is the oldest checkpoint that the sender can send from, and `released`
  // the last that it knew to have arrived.
  virtual Checkpoint open(const TrailSource& source, const Checkpoint& start, const Checkpoint& released) = 0;
  virtual Duration heartbeat_interval() const = 0;
  virtual void set_manifest(const Manifest& manifest) = 0;
  virtual void add_changes(std::string_view part) = 0;
  virtual void end_group(const GroupEnd& end) = 0;
  // The latest receipt, without waiting. Nothing before the first.
  virtual std::optional<Receipt> receipt() = 0;
  // Call after open(), from one other thread. Waits until the far end has a request for the source.
  virtual std::unique_ptr<Channel> await_call(const std::stop_token& stop) = 0;
};

struct SendSettings {
  std::string cursor;
  TrailSource source;
  // As in GroupEnd, for all that is in the trail now.
  std::function<int64_t()> complete_at_us;
  // `on_open` is called once the outlet is open. `on_progress` is called after each group, with how far the
  // trail has been sent, and how far it is durable at the far end.
  std::function<void()> on_open;
  std::function<void(Position read, Position durable)> on_progress;
};

// One attempt, which ends only by throwing. `wakeups` is notified when the trail has grown.
[[noreturn]] void send_trail(const Trail& trail, TrailView& view, Outlet& outlet,
                             const SendSettings& settings, EventCount& wakeups, ProgressBoard& board,
                             Clock& clock, const std::stop_token& stop);

}  // namespace tandem
