#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "runtime/setup/setup.h"

namespace tandem {

struct RunOptions {
  // Ends once everything that was committed before the start is on the targets.
  bool once = false;
  // All stages if empty.
  std::vector<std::string> only;
  // Given the stages' status several times a second, if set.
  std::function<void(const std::vector<StageStatus>&)> on_status;
  // Keep running even if all stages have failed, so that the dashboard stays up.
  bool stays = false;
  // If set, asked at the end whether the named stage is about to be started again, as in a reload.
  std::function<bool(const std::string&)> comes_back;
};

enum class RunOutcome {
  done,
  // A run with `once` was stopped, or is held up by a pause, a limit or parked transactions.
  unfinished,
  // The errors have been logged.
  failed,
  bad_config,
};

// Runs the stages until `stop`, or until they are done or have all failed. The caller holds their locks.
RunOutcome supervise_stages(const Setup& setup, const RunOptions& options,
                            const std::vector<std::string>& stages, Clock& clock,
                            const std::stop_token& stop);

}  // namespace tandem
