#pragma once

#include "runtime/stages/apply_stage.h"

namespace tandem {

// Does an apply's work, and returns when it has something new to do about its tables.
void run_apply_session(const Setup& setup, const ApplyConfig& apply, CaptureLink& link, ProgressBoard& board,
                       Clock& clock, const std::stop_token& stop);

}  // namespace tandem
