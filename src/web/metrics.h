#pragma once

#include <string>
#include <vector>

#include "runtime/setup/setup.h"

namespace tandem {

// Whether the stage is healthy and not stopped.
bool is_well(const StageStatus& stage);

// In Prometheus's text format.
std::string write_metrics(const Config& config, const std::vector<StageStatus>& stages);

}  // namespace tandem
