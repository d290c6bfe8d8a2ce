#pragma once

#include "runtime/preflight/preflight.h"
#include "runtime/service/runner.h"

namespace tandem {

// Checks, then runs the stages.
RunOutcome run_setup(const Setup& setup, const RunOptions& options, Clock& clock,
                     const std::stop_token& stop);

// The two halves of that, for stages that may still be running. The first throws what stands in the way, but
// returns which applies will stop over changed rules: only with the new rules in use can that be answered.
std::vector<std::string> require_fit_to_run(const Setup& setup, const std::vector<std::string>& stages,
                                            const std::stop_token& stop);
RunOutcome run_checked_setup(const Setup& setup, const RunOptions& options, Clock& clock,
                             const std::stop_token& stop);

// Throws if there is none, or one is not in the config.
std::vector<std::string> stages_to_run(const Config& config, const RunOptions& options);

// Logs what stands in the way, and for new stages what else was found. `done` if nothing does.
RunOutcome report_preflight(const std::vector<StageReport>& reports);

// Readies the state folder for the stages, which nobody else can run while the locks live.
std::vector<std::unique_ptr<FileLock>> claim_stages(const Setup& setup,
                                                    const std::vector<std::string>& stages,
                                                    const std::stop_token& stop);

// Needs the stage's lock.
void establish_identity(const Setup& setup, const std::string& name, const std::stop_token& stop);

}  // namespace tandem
