#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/schema_difference.h"
#include "verify/report.h"

namespace tandem::cli {

// Text for people: a line for each table, and a summary.
std::string describe(const std::vector<TableReport>& reports);
// Like a diff: - is the source, and + the target.
std::string describe(const SchemaDifference& difference);
std::string describe(const SchemaReport& report);
void print_as_json(const std::vector<TableReport>& reports, const std::vector<std::string>& not_compared,
                   const std::optional<SchemaReport>& schema);

}  // namespace tandem::cli
