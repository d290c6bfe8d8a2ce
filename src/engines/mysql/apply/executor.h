#pragma once

#include <memory>

#include "connector/executor.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// `connection` must outlive it.
std::unique_ptr<Executor> open_executor(Connection& connection);

}  // namespace tandem::mysql
