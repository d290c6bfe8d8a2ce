#include "base/repeats.h"

namespace tandem {

bool Repeats::admits(const std::string& text, Duration now) {
  // Lines that all differ must not fill the memory.
  constexpr size_t most_kept = 1000;
  if (seen_.size() >= most_kept && !seen_.contains(text)) return true;
  return ++seen_.try_emplace(text, Seen{now}).first->second.times <= most_in_window;
}

std::vector<Repeats::LeftOut> Repeats::take_ended(Duration now) {
  std::vector<LeftOut> ended;
  std::erase_if(seen_, [&](const auto& entry) {
    const auto& [text, seen] = entry;
    if (now - seen.since < window) return false;
    if (seen.times > most_in_window) ended.push_back({text, seen.times - most_in_window});
    return true;
  });
  return ended;
}

}  // namespace tandem
