#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/stage_progress.h"

namespace tandem {

enum class StageState { copying, running, retrying, paused, standby, stopped, failed };

std::string_view name_of(StageState state);

// What a stage's supervisor leaves in the state folder for other commands.
struct StageStatus {
  std::string name;
  std::string kind;
  StageState state = StageState::stopped;
  StageProgress progress;
  std::string error;
  std::string fix;
  std::optional<uint64_t> source_log_bytes;

  // Filled in when it is read.
  std::optional<double> lag_seconds;
  std::optional<uint64_t> trail_bytes;
  std::optional<uint64_t> parked;

  // Running or not, nothing is wrong with it.
  bool is_healthy() const;

  std::string encode() const;
  // Nothing if `text` is not whole, as after a power cut.
  static std::optional<StageStatus> decode(std::string_view text);
};

// For `tandem status --json`.
std::string to_json(const std::vector<StageStatus>& stages);

}  // namespace tandem
