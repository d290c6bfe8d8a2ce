#pragma once

#include <optional>
#include <set>
#include <stop_token>
#include <vector>

#include "model/progress/table_copy.h"
#include "runtime/setup/setup.h"
#include "verify/report.h"

namespace tandem {

// What an earlier comparison has shown.
struct Preparation {
  // The trail must reach back that far.
  Position position;
  // By the target's names: the tables that only the apply has written since.
  std::set<TableName> unwritten;
};

// Compares an apply's tables or, after a preparation, only what has changed: the rows that the trail names
// and, whole, the tables for which it cannot.
std::vector<TableReport> compare_changes(const Setup& setup, const ApplyConfig& apply,
                                         const std::optional<Preparation>& since, bool takes_unlogged,
                                         Clock& clock, const std::stop_token& stop);

TableName name_on_target(const Setup& setup, const ApplyConfig& apply, const TableCopy& copy);

}  // namespace tandem
