#pragma once

#include <stop_token>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Only for a primary. Each promotion begins a new timeline.
uint64_t current_timeline(Connection& connection);

// Throws if the server was promoted before it had all the log up to `resume`. Its new commits would reuse
// positions that the trail already has, and be dropped as repeats.
void require_same_history(Connection& connection, const DatabaseUrl& url, const Checkpoint& resume,
                          const CaptureSetup& setup, const std::stop_token& stop);

}  // namespace tandem::postgres
