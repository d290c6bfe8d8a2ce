#pragma once

#include <memory>

#include "connector/executor.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// `connection` must outlive the executor.
std::unique_ptr<Executor> open_executor(Connection& connection);

}  // namespace tandem::mysql
