#include "model/settings/engine_traits.h"

#include <algorithm>

namespace tandem {
namespace {

std::vector<EngineTraits>& all_traits() {
  static std::vector<EngineTraits> traits;
  return traits;
}

}  // namespace

const std::vector<EngineTraits>& known_engines() { return all_traits(); }

void add_known_engine(const EngineTraits& traits) { all_traits().push_back(traits); }

const EngineTraits* find_engine_traits(std::string_view scheme) {
  const auto found = std::ranges::find_if(all_traits(), [&](const EngineTraits& traits) {
    return !scheme.empty() && (traits.name == scheme || traits.other_scheme == scheme);
  });
  return found == all_traits().end() ? nullptr : &*found;
}

}  // namespace tandem
