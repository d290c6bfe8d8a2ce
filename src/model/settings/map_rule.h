#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tandem {

// An expression or a type in the config.
struct ConfigExpression {
  std::string text;
  // The text before ${NAME} was replaced, so messages can show it without secrets.
  std::string shown;
  // "tandem.toml:12".
  std::string place;
};

// How the tables that match a pattern are named and shaped on the other side.
struct MapRule {
  std::string table;
  // Empty if they keep their names.
  std::string to;
  // These hold column patterns.
  std::vector<std::pair<std::string, std::string>> rename;
  std::vector<std::string> drop;
  std::vector<std::string> keep;
  // These hold the names that columns have on the other side.
  std::vector<std::pair<std::string, ConfigExpression>> set;
  std::vector<std::pair<std::string, ConfigExpression>> types;
  std::vector<std::string> key;
  std::vector<std::string> merge_by;
  std::string place;
};

}  // namespace tandem
