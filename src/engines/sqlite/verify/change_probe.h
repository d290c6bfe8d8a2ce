#pragma once

#include <memory>

#include "connector/change_probe.h"
#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// `database` must outlive the probe.
std::unique_ptr<ChangeProbe> open_change_probe(Database& database);

}  // namespace tandem::sqlite
