#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"

namespace tandem {

// Lets the same text through only a few times a minute. Not thread-safe.
class Repeats {
 public:
  static constexpr uint64_t most_in_window = 5;
  static constexpr Duration window = 1min;

  struct LeftOut {
    std::string text;
    uint64_t times = 0;
  };

  bool admits(const std::string& text, Duration now);
  // What was left out in the windows that have ended by now.
  std::vector<LeftOut> take_ended(Duration now);

 private:
  struct Seen {
    Duration since;
    uint64_t times = 0;
  };

  std::map<std::string, Seen> seen_;
};

}  // namespace tandem
