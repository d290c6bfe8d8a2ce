#include "connector/snapshot.h"

namespace tandem {

std::vector<KeyRange> ranges_starting_at(const std::vector<int64_t>& starts) {
  std::vector<KeyRange> ranges(1);
  for (const int64_t start : starts) {
    if (start <= ranges.back().low) continue;
    ranges.back().high = start - 1;
    ranges.push_back({.low = start});
  }
  return ranges;
}

}  // namespace tandem
