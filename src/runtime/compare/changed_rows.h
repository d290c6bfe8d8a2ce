#pragma once

#include <optional>
#include <set>
#include <stop_token>
#include <vector>

#include "model/progress/table_copy.h"
#include "runtime/setup/setup.h"
#include "verify/report.h"

namespace tandem {

// What an earlier full comparison (`cutover --prepare`) has established.
struct Preparation {
  // The tables were equal at this position. The trail must still reach back to it.
  Position position;
  // The tables, by their names on the target, that only the apply has written since.
  std::set<TableName> unwritten;
};

// Compares an apply's tables. With `since`, compares only the rows that the trail has changed after it, and
// in full only the tables whose changed rows cannot be identified.
std::vector<TableReport> compare_changes(const Setup& setup, const ApplyConfig& apply,
                                         const std::optional<Preparation>& since, bool takes_unlogged,
                                         Clock& clock, const std::stop_token& stop);

TableName name_on_target(const Setup& setup, const ApplyConfig& apply, const TableCopy& copy);

}  // namespace tandem
