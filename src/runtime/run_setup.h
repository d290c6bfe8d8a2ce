#pragma once

#include "runtime/preflight.h"
#include "runtime/runner.h"

namespace tandem {

// Checks, then runs the stages.
RunOutcome run_setup(const Setup& setup, const RunOptions& options, Clock& clock,
                     const std::stop_token& stop);

// Logs what stands in the way, and for new stages what else was found. `done` if nothing does.
RunOutcome report_preflight(const std::vector<StageReport>& reports);

// Needs the stage's lock.
void establish_identity(const Setup& setup, const std::string& name, const std::stop_token& stop);

}  // namespace tandem
