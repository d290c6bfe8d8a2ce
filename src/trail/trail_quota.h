#pragma once

#include <algorithm>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/progress/stage_progress.h"
#include "trail/trail_writer.h"

namespace tandem {

// Keeps a trail within its size limit. Used by the stage that writes the trail.
class TrailQuota {
 public:
  // The trail is kept for each of `consumers`, even one that has not run yet.
  TrailQuota(Trail trail, uint64_t limit_bytes, std::vector<std::string> consumers, Clock& clock)
      : trail_(std::move(trail)),
        limit_bytes_(limit_bytes),
        consumers_(std::move(consumers)),
        clock_(clock) {}

  // Several segments fit under the limit, so that consumers can free some before it is reached.
  uint64_t segment_bytes() const { return std::min(16 * mebibyte, limit_bytes_ / 4); }

  // Call once for each new writer, before is_reached().
  void measure(const TrailWriter& writer) {
    size_offset_ = static_cast<int64_t>(trail_.size_bytes() - writer.bytes_written());
  }
  void prune(const TrailWriter& writer);
  bool is_reached(const TrailWriter& writer) const {
    return size_offset_ + writer.bytes_written() + writer.bytes_buffered() >= limit_bytes_;
  }
  // Calls `meanwhile` at once and then ten times a second, with how long it has waited.
  void wait_for_room(const TrailWriter& writer, ProgressBoard& board, const std::stop_token& stop,
                     const std::function<void(Duration)>& meanwhile);

 private:
  void drop_optional_cursors(const TrailWriter& writer);

  Trail trail_;
  uint64_t limit_bytes_;
  std::vector<std::string> consumers_;
  Clock& clock_;
  Interval warning_interval_{clock_, 1min};
  bool has_warned_ = false;
  // The trail's size is this plus what the writer has written.
  int64_t size_offset_ = 0;
};

}  // namespace tandem
