#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "runtime/setup.h"

namespace tandem {

// These read the state folder alone. The first has only what the stage left there, and no lag or sizes.
StageStatus read_status(const Setup& setup, const std::string& name, const std::string& kind);
StageStatus read_capture_status(const Setup& setup, const std::string& name, Clock& clock);
StageStatus read_apply_status(const Setup& setup, const ApplyConfig& apply, const StageStatus& capture,
                              Clock& clock);
// Of every stage in the config.
std::vector<StageStatus> read_statuses(const Setup& setup, Clock& clock);

std::string describe_parked(const Setup& setup, uint64_t count);

}  // namespace tandem
