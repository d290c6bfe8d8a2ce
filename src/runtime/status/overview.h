// runtime/status/ tells how far the stages have come, and waits for them, in whichever process they run.
// Start here: these functions read only the state folder, never a database.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "runtime/setup/setup.h"

namespace tandem {

// The status that the stage last wrote, corrected if it is not running. Has no lag or sizes.
StageStatus read_status(const Setup& setup, const std::string& name);
// With lag and trail size. Also for a receive.
StageStatus read_capture_status(const Setup& setup, const std::string& name, Clock& clock);
// With lag. Also for a send or a publisher.
StageStatus read_apply_status(const Setup& setup, const TrailUse& apply, const StageStatus& capture,
                              Clock& clock);
// Of every stage in the config.
std::vector<StageStatus> read_statuses(const Setup& setup, Clock& clock);

// The position through which a trail's reader has delivered everything. Nothing while copies are unfinished.
std::optional<Position> applied_through(const Setup& setup, const StageStatus& status);

std::string describe_parked(const Setup& setup, uint64_t count);

}  // namespace tandem
