#include "connector/engine.h"

#include <map>

namespace tandem {
namespace {

std::map<std::string_view, const Engine*>& engines_by_name() {
  static std::map<std::string_view, const Engine*> engines;
  return engines;
}

}  // namespace

void register_engine(const Engine& engine) {
  if (engines_by_name().emplace(engine.traits.name, &engine).second) add_known_engine(engine.traits);
}

const Engine& engine_for(const DatabaseUrl& url) { return *engines_by_name().at(url.engine); }

}  // namespace tandem
