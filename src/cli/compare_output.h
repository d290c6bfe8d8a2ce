#pragma once

#include <string>
#include <vector>

#include "verify/report.h"

namespace tandem::cli {

// For people, in whole lines.
std::string describe(const std::vector<TableReport>& reports);
void print_as_json(const std::vector<TableReport>& reports, const std::vector<std::string>& not_compared);

}  // namespace tandem::cli
