#pragma once

#include <memory>

#include "connector/snapshot.h"
#include "engines/postgres/connection.h"

namespace tandem::postgres {

// Waits for the transactions that are open. `control` must outlive the snapshot.
std::unique_ptr<Snapshot> take_snapshot(const DatabaseUrl& url, Connection& control,
                                        const std::stop_token& stop);

}  // namespace tandem::postgres
