#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "runtime/setup.h"
#include "verify/report.h"

namespace tandem {

// Compares an apply's tables or, with `since`, only what has changed after that position: the rows that the
// trail names and, whole, the tables for which it cannot. The trail must reach back that far.
std::vector<TableReport> compare_changes(const Setup& setup, const ApplyConfig& apply,
                                         std::optional<Position> since, bool takes_unlogged, Clock& clock,
                                         const std::stop_token& stop);

}  // namespace tandem
