#pragma once

#include <string>
#include <vector>

#include "model/settings/map_rule.h"

namespace tandem {

// The ways in which a validation chooses rows.
enum class ValidationMode { trail, log, activity, sweep };

// SQL for both sides, unless the target has its own.
struct SidedSql {
  std::string source;
  std::string target;

  const std::string& for_target() const { return target.empty() ? source : target; }
};

// How the rows of the tables that `map` matches are paired up and compared.
struct ValidationRule {
  MapRule map;
  // Either `key` or `match` pairs the rows up, in place of the table's own key.
  std::vector<std::string> key;
  SidedSql match;
  SidedSql where;
  // Patterns of columns that the target has, but that may differ.
  std::vector<std::string> ignored;
  // A column that grows with each write.
  std::string modified;
};

}  // namespace tandem
