#pragma once

#include <stop_token>

#include "model/progress/stage_progress.h"
#include "runtime/setup/setup.h"

namespace tandem {

// One attempt. Ends only by throwing.
[[noreturn]] void run_validation(const Setup& setup, const ValidateConfig& validation, ProgressBoard& board,
                                 Clock& clock, const std::stop_token& stop);

}  // namespace tandem
