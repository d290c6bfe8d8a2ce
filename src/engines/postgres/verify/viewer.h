// engines/postgres/verify/ reads a database for compare, validation and cutover, without the capture's
// decoder. Start with viewer.cpp for rows, and schema_reader.cpp for definitions.
#pragma once

#include <memory>
#include <stop_token>

#include "connector/viewer.h"

namespace tandem::postgres {

std::unique_ptr<Viewer> open_viewer(const DatabaseUrl& url, const std::stop_token& stop);

}  // namespace tandem::postgres
