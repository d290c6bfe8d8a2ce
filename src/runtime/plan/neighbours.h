#pragma once

#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "copy/copy_plan.h"
#include "runtime/setup/setup.h"
#include "trail/capture_link.h"

namespace tandem {

// Where a database is both written and captured, or has several applies, stages must take up a table in a
// certain order, or changes could be lost between them. Each what_must_*() function returns what to wait for,
// like "north to finish its copy", or an empty string.

// The applies that copy tables into a database.
std::vector<const ApplyConfig*> copiers_into(const Config& config, const std::string& database);

// The tables that applies are still building in the capture's database.
std::set<TableName> unfinished_tables(const Setup& setup, const CaptureConfig& capture,
                                      const std::stop_token& stop);

// Before an apply takes up `tables`.
std::string what_must_be_copied_first(const Setup& setup, const ApplyConfig& apply,
                                      const std::vector<CapturedTable>& tables, Target& target,
                                      const std::stop_token& stop);

// Before the first rows of `tables` show on a target that users will write.
std::string what_must_be_captured_first(const Setup& setup, const ApplyConfig& apply,
                                        const std::vector<CapturedTable>& tables);

// Rules that drop or mask columns must learn of every rename before a table is copied through them.
std::string what_must_be_read_first(const Setup& setup, const ApplyConfig& apply, const CopyGoal& goal,
                                    CaptureLink& link);

}  // namespace tandem
