#pragma once

#include <memory>

#include "connector/snapshot.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// `connection` is used only until it returns.
std::unique_ptr<Snapshot> take_snapshot(Connection& connection);

// A prepared transaction is in the log before it shows, and its commit need not be where a snapshot says.
bool has_prepared_transactions(Connection& connection);

}  // namespace tandem::mysql
