#pragma once

#include <string>
#include <vector>

#include "runtime/setup/setup.h"

namespace tandem {

// Nothing is wrong, and every stage has a process.
bool is_well(const StageStatus& stage);

// In Prometheus's text format.
std::string write_metrics(const Config& config, const std::vector<StageStatus>& stages);

}  // namespace tandem
