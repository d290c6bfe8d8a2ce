#pragma once

#include <memory>
#include <string>

#include "engines/postgres/capture/change_log.h"

namespace tandem::postgres {

// Throws unless the table of changes holds everything after `resume`, and has the commit that `resume` names.
void verify_trigger_log(const LogAccess& access, const Checkpoint& resume);
// Gives a position to each transaction that has committed since the last call, and returns the newest. With
// `snapshot`, only to those visible in it; the caller must have taken it under the seal's advisory lock.
Position seal_trigger_log(const LogAccess& access, const std::string& snapshot = {});
// The checkpoint token of the commit at `position`. Empty if there is no such commit.
std::string token_at(const LogAccess& access, Position position);

std::unique_ptr<LogReader> open_trigger_reader(const LogAccess& access, const Checkpoint& resume);

}  // namespace tandem::postgres
