// The linker takes these in place of Tandem's own, each of which has an object file to itself.
#include "engine.h"

#include "base/bytes.h"
#include "runtime/setup/engines.h"

namespace tandem {
namespace {

struct Served {
  simulation::SourceDatabase* source = nullptr;
  simulation::TargetDatabase* target = nullptr;
};

Served& served() {
  static Served databases;
  return databases;
}

}  // namespace

void simulation::serve_urls_from(SourceDatabase& source, TargetDatabase& target) {
  served() = {&source, &target};
}

uint64_t random_number() { return served().source->server.dice.any(); }

const Engine& engine_for(const DatabaseUrl& /*url*/) {
  static const Portability portability{"public"};
  static const Engine engine{
      .open_source =
          [](const DatabaseUrl&, const CaptureSetup& setup, const std::stop_token& stop) {
            return simulation::connect_as_source(*served().source, setup, stop);
          },
      .open_target =
          [](const DatabaseUrl&, const std::string& apply_id, const std::stop_token& stop) {
            return simulation::connect_as_target(*served().target, apply_id, stop);
          },
      .portability = portability};
  return engine;
}

}  // namespace tandem
