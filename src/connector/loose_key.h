#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tandem {

// A target's unique key that may treat different texts as equal, as a case-blind collation or a prefix does.
struct LooseKey {
  struct Part {
    std::string column;
    // Maps texts that the key treats as equal to the same string. Not set if this column compares exactly.
    std::function<std::vector<std::string>(const std::vector<std::string>& texts)> fold;
  };

  std::vector<Part> parts;
};

}  // namespace tandem
