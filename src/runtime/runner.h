#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "runtime/preflight.h"

namespace tandem {

struct RunOptions {
  // Ends once everything that was committed before the start is on the targets.
  bool once = false;
  // All stages if empty.
  std::vector<std::string> only;
  // Given the stages' status several times a second, if set.
  std::function<void(const std::vector<StageStatus>&)> on_status;
};

enum class RunOutcome {
  done,
  // A run that should have ended by itself was stopped, or is held up by a pause or a limit.
  unfinished,
  // The errors have been logged.
  failed,
  bad_config,
};

// Checks, then runs the stages until `stop`, or until they are done or have all failed.
RunOutcome run_setup(const Setup& setup, const RunOptions& options, Clock& clock,
                     const std::stop_token& stop);

// Logs what stands in the way, and for new stages what else was found. `done` if nothing does.
RunOutcome report_preflight(const std::vector<StageReport>& reports);

}  // namespace tandem
