#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tandem {

// How the tables that match a pattern are named and shaped on the other side.
struct MapRule {
  std::string table;
  // Empty if they keep their names.
  std::string to;
  // These hold column patterns.
  std::vector<std::pair<std::string, std::string>> rename;
  std::vector<std::string> drop;
  std::vector<std::string> keep;
};

}  // namespace tandem
