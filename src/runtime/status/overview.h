#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "runtime/setup/setup.h"

namespace tandem {

// These read the state folder alone. The first has only what the stage left there, and no lag or sizes.
StageStatus read_status(const Setup& setup, const std::string& name);
// Also of a receive.
StageStatus read_capture_status(const Setup& setup, const std::string& name, Clock& clock);
// Also of a send or a publisher.
StageStatus read_apply_status(const Setup& setup, const TrailUse& apply, const StageStatus& capture,
                              Clock& clock);
// Of every stage in the config.
std::vector<StageStatus> read_statuses(const Setup& setup, Clock& clock);

// For a stage that reads a trail: how far everything has reached the targets, copies included.
std::optional<Position> applied_through(const Setup& setup, const StageStatus& status);

std::string describe_parked(const Setup& setup, uint64_t count);

}  // namespace tandem
