#pragma once

#include <memory>

#include "connector/snapshot.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Begins the transaction that holds a snapshot, and returns the snapshot's position.
using BeginSnapshot = std::function<Position(Connection& holder)>;

std::string begin_in_snapshot(const std::string& snapshot);

// `control` must outlive the snapshot.
std::unique_ptr<Snapshot> take_snapshot(const DatabaseUrl& url, Connection& control,
                                        const std::stop_token& stop, const BeginSnapshot& begin);

}  // namespace tandem::postgres
