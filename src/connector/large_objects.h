#pragma once

#include <cstdint>
#include <functional>

// Values that a database keeps outside its tables, by number, and that its log leaves out.
namespace tandem {

struct LargeObjectPair {
  uint64_t id = 0;
  bool is_on_source = false;
  bool is_on_target = false;
  // Compares only the content, not the owner or the grants.
  bool is_equal = false;
};

// Called for each object in id order. Returns true to have the target's object made like the source's.
using LargeObjectJudge = std::function<bool(const LargeObjectPair&)>;

struct LargeObjectsWritten {
  // An owner or a grant could not be set, so some objects allow less access than on the source.
  bool lacks_access = false;
};

}  // namespace tandem
