#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "config/section.h"

namespace tandem {

std::vector<std::string> column_names(const Section& section, const std::string& key);
std::optional<Interleaving> read_interleaving(const Section& database);
// Reads only `to`, `rename`, `drop` and `keep`.
MapRule read_map_rule(const Section& rule, std::string table);

// Each reads its keys from a stage's section.

// For a stage that can only choose tables.
TableRules read_table_rules(const Section& stage);
// The capture's own before_image comes last, as the rule for every table.
std::vector<LoggingRule> read_logging_rules(const Section& capture);
std::vector<ConflictRule> read_conflict_rules(const Section& apply,
                                              const std::vector<std::string>& databases);

}  // namespace tandem
