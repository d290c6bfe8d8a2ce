// sqlite/verify/ gives compare, validation and cutover their access to a database: rows (here), recent
// changes, definitions, and a watch for other writers.
#pragma once

#include <memory>
#include <stop_token>

#include "connector/viewer.h"

namespace tandem::sqlite {

std::unique_ptr<Viewer> open_viewer(const DatabaseUrl& url, const std::stop_token& stop);

}  // namespace tandem::sqlite
