#pragma once

#include <stop_token>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Of a primary. Each promotion begins a new one.
uint64_t current_timeline(Connection& connection);

// Throws if the server was promoted before it had all the log up to `resume`. Its own commits could then be
// taken for those that it has lost.
void require_same_history(Connection& connection, const DatabaseUrl& url, const Checkpoint& resume,
                          const CaptureSetup& setup, const std::stop_token& stop);

}  // namespace tandem::postgres
