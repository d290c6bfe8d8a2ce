#pragma once

#include <memory>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// `control` and `setup` must outlive the reader.
// `catalog` is a connection to the primary; `url` and `control` are of the server that has the slot.
std::unique_ptr<LogReader> open_log_reader(Connection& catalog, const DatabaseUrl& url, Connection& control,
                                           const CaptureSetup& setup, const Checkpoint& resume,
                                           const std::stop_token& stop);

}  // namespace tandem::postgres
