#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "connector/source.h"
#include "model/settings/logging_rule.h"
#include "rules/table_filter.h"

namespace tandem {

// What the applies of a trail need of one table.
struct ConflictNeeds {
  bool key = false;
  bool versions = false;
};

// How the trail shows a table, where that is not how the engine logs it.
struct TableShape {
  std::vector<std::string> substitute_key;
  // The columns that before-images keep beside the key, if not all that were logged.
  std::optional<std::vector<std::string>> listed;
  bool is_versioned = false;

  // Tolerates an older schema that lacks some of the named columns.
  TableSchema apply_to(TableSchema logged) const;
  std::vector<size_t> unlisted_in(const TableSchema& shaped) const;

  friend bool operator==(const TableShape&, const TableShape&) = default;
};

// Supplemental logging: decides for each table what the engine must log and what the trail keeps.
class LoggingPlan {
 public:
  LoggingPlan() = default;
  // Whether rules read old values outside the table's key.
  using NeedsOld = std::function<bool(const SourceTable&)>;
  LoggingPlan(const std::vector<LoggingRule>& rules, std::function<ConflictNeeds(const SourceTable&)> needs,
              NeedsOld needs_old);

  // Makes `table` what the engine is to be asked for. Throws a usage error if a rule does not fit it.
  TableShape shape(SourceTable& table) const;

 private:
  std::vector<std::pair<TablePattern, LoggingRule>> rules_;
  std::function<ConflictNeeds(const SourceTable&)> needs_;
  NeedsOld needs_old_;
};

}  // namespace tandem
