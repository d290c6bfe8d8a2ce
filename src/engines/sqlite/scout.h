#pragma once

#include <memory>

#include "connector/scout.h"
#include "engines/sqlite/database.h"

namespace tandem::sqlite {

// `database` must outlive it.
std::unique_ptr<Scout> open_scout(Database& database);

}  // namespace tandem::sqlite
