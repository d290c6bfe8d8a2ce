#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/omission.h"
#include "model/progress/stage_progress.h"
#include "model/progress/verification.h"

namespace tandem {

enum class StageState { copying, running, retrying, paused, standby, stopped, failed };

std::string_view name_of(StageState state);

inline bool is_working(StageState state) {
  return state == StageState::running || state == StageState::copying;
}

struct ValidationStatus {
  uint64_t rounds = 0;
  uint64_t checked = 0;
  // As it stands now, not in all.
  uint64_t different = 0;
  uint64_t undecided = 0;
  uint64_t unchecked_tables = 0;
  // Those that count. A schema that cannot be read is one.
  uint64_t schema_differences = 0;
  uint64_t repaired = 0;
  uint64_t sweeps = 0;
  // Of the pass in hand. Nothing without a sweep.
  std::optional<double> sweep_coverage;
  std::optional<Verification> verified;
  // Why the last pass verified nothing.
  std::string gap;
};

struct CutoverOutcome {
  int64_t time_us = 0;
  bool is_rehearsal = false;
  // Why it is not safe to switch, or not prepared. Empty if it is.
  std::vector<std::string> reasons;
  // After a rehearsal: how long the cutover should take.
  Duration estimate{0};
};

// What a stage's supervisor leaves in the state folder for other commands.
struct StageStatus {
  std::string name;
  std::string kind;
  StageState state = StageState::stopped;
  StageProgress progress;
  std::string error;
  std::string fix;
  std::optional<uint64_t> source_log_bytes;
  std::optional<uint64_t> server_log_limit_bytes;

  // Filled in when it is read.
  std::optional<double> lag_seconds;
  // It is at work, but lags by more than max_lag.
  bool is_late = false;
  std::optional<uint64_t> trail_bytes;
  std::optional<uint64_t> parked;
  std::vector<Omission> left_out;
  std::optional<CutoverOutcome> cutover;
  std::optional<ValidationStatus> validation;

  // Running or not, nothing is wrong with it.
  bool is_healthy() const;

  std::string encode() const;
  // Nothing if `text` is not whole, as after a power cut.
  static std::optional<StageStatus> decode(std::string_view text);
};

// As `tandem status --json` shows it.
nlohmann::ordered_json to_json(const StageStatus& status);

}  // namespace tandem
