#pragma once

#include "runtime/preflight/preflight.h"
#include "runtime/service/runner.h"

namespace tandem {

// Checks, then runs the stages.
RunOutcome run_setup(const Setup& setup, const RunOptions& options, Clock& clock,
                     const std::stop_token& stop);

// The two halves of run_setup(), for a reload, where the stages are still running. The first throws on any
// blocking problem except changed rules, for which it returns messages: the operator can recopy or accept
// those only once the new config is in use.
std::vector<std::string> require_fit_to_run(const Setup& setup, const std::vector<std::string>& stages,
                                            const std::stop_token& stop);
RunOutcome run_checked_setup(const Setup& setup, const RunOptions& options, Clock& clock,
                             const std::stop_token& stop);

// Throws if no stage is left to run, or `options.only` names an unknown stage.
std::vector<std::string> stages_to_run(const Config& config, const RunOptions& options);

// Logs blocking diagnostics or, if there are none, warnings and notes. Returns `done` if nothing blocks.
RunOutcome report_preflight(const std::vector<StageReport>& reports);

// Prepares the state folder and locks the stages, so that no other process can run them.
std::vector<std::unique_ptr<FileLock>> claim_stages(const Setup& setup,
                                                    const std::vector<std::string>& stages,
                                                    const std::stop_token& stop);

// The caller must hold the stage's lock.
void establish_identity(const Setup& setup, const std::string& name, const std::stop_token& stop);

}  // namespace tandem
