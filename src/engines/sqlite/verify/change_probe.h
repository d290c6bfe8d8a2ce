#pragma once

#include <memory>

#include "connector/change_probe.h"
#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// `database` must outlive it.
std::unique_ptr<Scout> open_scout(Database& database);

}  // namespace tandem::sqlite
