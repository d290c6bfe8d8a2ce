#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "runtime/setup.h"

namespace tandem {

// Of every stage in the config, from the state folder alone.
std::vector<StageStatus> read_statuses(const Setup& setup, Clock& clock);

// Waits until everything that the sources have committed so far is applied. Returns what is still
// missing when the time is up, or when waiting has become pointless; nothing on success.
std::vector<std::string> wait_until_applied(const Setup& setup, Duration timeout, Clock& clock,
                                            const std::stop_token& stop);

std::string describe_parked(const Setup& setup, uint64_t count);

}  // namespace tandem
