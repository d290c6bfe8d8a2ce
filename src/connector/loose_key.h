#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tandem {

// A unique key of a target's table that may take different texts for the same, as a collation or a prefix
// does.
struct LooseKey {
  struct Part {
    std::string column;
    // Gives the same for texts that the key cannot tell apart. Not set if it tells them all apart.
    std::function<std::vector<std::string>(const std::vector<std::string>& texts)> fold;
  };

  std::vector<Part> parts;
};

}  // namespace tandem
