#pragma once

#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "goldengate/selection.h"
#include "model/settings/database_url.h"

// The config, before it is text. Where a part `is_off`, it is written as a comment.

namespace tandem::goldengate {

struct PlannedRule {
  // Empty for all tables.
  std::string table;
  std::vector<std::string> operations;
  std::string where;
  std::string comment;
  bool is_off = false;
};

struct PlannedMap {
  std::string table;
  std::string to;
  Columns columns;
  std::string comment;
  bool is_off = false;
};

struct PlannedConflict {
  ConflictRule rule;
  bool is_off = false;
};

struct PlannedRules {
  std::vector<PlannedRule> include;
  std::vector<PlannedRule> exclude;
  std::vector<PlannedMap> maps;
  std::vector<PlannedConflict> conflicts;
  std::optional<std::vector<std::string>> sequences;
};

struct PlannedSetting {
  std::string key;
  std::variant<std::string, bool> value;
  std::string comment;
};

struct PlannedStage {
  std::string kind;
  std::string name;
  // Lines.
  std::vector<std::string> comments;
  std::vector<PlannedSetting> settings;
  PlannedRules rules;
  // Of a capture: the patterns of the tables whose whole old rows it logs.
  std::set<std::string> old_rows;
  bool is_off = false;
};

struct PlannedDatabase {
  std::string name;
  std::string user;
  std::optional<DatabaseUrl> url;
};

struct Plan {
  std::vector<PlannedDatabase> databases;
  std::deque<PlannedStage> stages;
};

}  // namespace tandem::goldengate
