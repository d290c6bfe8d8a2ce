#pragma once

#include <cstdint>
#include <functional>

// Values that a database keeps outside its tables, by number, and that its log leaves out.
namespace tandem {

struct LargeObjectPair {
  uint64_t id = 0;
  bool is_on_source = false;
  bool is_on_target = false;
  // In content.
  bool is_equal = false;
};

// Is shown each object in order, and says whether the target's is to be made like the source's.
using LargeObjectJudge = std::function<bool(const LargeObjectPair&)>;

struct LargeObjectsWritten {
  // An owner or a grant could not be set, so some are less open than on the source.
  bool lacks_access = false;
};

}  // namespace tandem
