#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/setup/stage_status.h"
#include "views/json_values.h"

namespace tandem {

// The last hour of each stage's lag and rate, in memory. Thread-safe.
class History {
 public:
  static constexpr int64_t step_seconds = 2;
  static constexpr uint64_t longest_seconds = 3600;

  void add(int64_t time_us, const std::vector<StageStatus>& stages);
  // Oldest first. A long range is downsampled, keeping the worst lag and the mean rate of each step.
  Json to_json(uint64_t seconds) const;

 private:
  struct Point {
    std::optional<double> lag_seconds;
    uint64_t changes = 0;
  };
  struct Moment {
    int64_t time_us = 0;
    std::map<std::string, Point> stages;
  };

  mutable std::mutex mutex_;
  std::deque<Moment> moments_;
};

}  // namespace tandem
