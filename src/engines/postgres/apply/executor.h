#pragma once

#include <memory>

#include "connector/executor.h"
#include "engines/postgres/client/pipeline.h"

namespace tandem::postgres {

// `pipeline` must outlive it.
std::unique_ptr<Executor> open_executor(Pipeline& pipeline);

}  // namespace tandem::postgres
