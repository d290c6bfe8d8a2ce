#pragma once

#include <memory>

#include "connector/executor.h"
#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// `database` must outlive the executor.
std::unique_ptr<Executor> open_executor(Database& database);

}  // namespace tandem::sqlite
