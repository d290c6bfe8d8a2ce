// runtime/stages/ has one run_*() function for each kind of stage, which a Supervisor calls once per attempt.
// Start with run_apply(): it runs initial_copy.cpp and then apply_loop.cpp.
#pragma once

#include <set>
#include <stop_token>

#include "model/progress/stage_progress.h"
#include "runtime/setup/setup.h"
#include "trail/capture_link.h"

namespace tandem {

// One attempt at an apply: creates what the target lacks, copies, and follows the trail. Ends only by
// throwing.
[[noreturn]] void run_apply(const Setup& setup, const ApplyConfig& apply, CaptureLink& link,
                            ProgressBoard& board, Clock& clock, const std::stop_token& stop);

}  // namespace tandem
