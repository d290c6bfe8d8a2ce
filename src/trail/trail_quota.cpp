#include "trail/trail_quota.h"

#include <map>
#include <utility>

#include "base/log.h"
#include "base/units.h"

namespace tandem {

void TrailQuota::prune(const TrailWriter& writer) {
  trail_.prune(consumers_);
  measure(writer);
}

void TrailQuota::drop_optional_cursors(const TrailWriter& writer) {
  for (const auto& [name, position] : trail_.cursors()) {
    if (!name.ends_with(Trail::optional_suffix) || !is_reached(writer)) continue;
    log::warning("the trail is full, so it is no longer kept for {}",
                 name.substr(0, name.size() - Trail::optional_suffix.size()));
    trail_.remove_cursor(name);
    prune(writer);
  }
}

void TrailQuota::wait_for_room(const TrailWriter& writer, ProgressBoard& board, const std::stop_token& stop,
                               const std::function<void(Duration)>& meanwhile) {
  meanwhile({});
  prune(writer);
  drop_optional_cursors(writer);
  if (!is_reached(writer)) return;
  const std::map<std::string, Position> cursors = trail_.cursors();
  const auto slowest =
      std::ranges::min_element(cursors, {}, [](const auto& cursor) { return cursor.second; });
  const std::string reason =
      fmt::format("the trail has reached its limit of {}{}", format_size(limit_bytes_),
                  slowest == cursors.end() ? "" : fmt::format(", held by {}", slowest->first));
  if (!std::exchange(has_warned_, true) || warning_interval_.due()) {
    log::warning(
        "pausing: {}; the changes wait upstream meanwhile. Let its readers catch up, or raise trail_limit",
        reason);
  }
  board.update([&](StageProgress& progress) {
    progress.held_because = reason;
    progress.caught_up = false;
    progress.heard_at_us.reset();
  });
  for (const Duration since = clock_.elapsed(); is_reached(writer); prune(writer)) {
    clock_.sleep(100ms, stop);
    meanwhile(clock_.elapsed() - since);
  }
  board.update([](StageProgress& progress) { progress.held_because.clear(); });
}

}  // namespace tandem
