#pragma once

#include <memory>
#include <string>

#include "engines/postgres/capture/change_log.h"

namespace tandem::postgres {

// Throws unless the table of changes holds everything after `resume`, and is the one that was read up to
// there.
void verify_trigger_log(const LogAccess& access, const Checkpoint& resume);
// Gives a position to each transaction that has committed since the last call, and returns the newest. With
// `snapshot`, to just those that it sees; it must have been taken under the lock that this takes too.
Position seal_trigger_log(const LogAccess& access, const std::string& snapshot = {});
// Empty if the position is not there.
std::string token_at(const LogAccess& access, Position position);

std::unique_ptr<LogReader> open_trigger_reader(const LogAccess& access, const Checkpoint& resume);

}  // namespace tandem::postgres
