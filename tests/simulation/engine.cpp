#include "engine.h"

#include "base/bytes.h"
#include "connector/engine.h"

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
  static const Portability portability{"public"};
  static const Engine engine{
      .traits = {.name = "memory", .title = "memory", .example_url = "memory://host/name", .has_log = true},
      .open_source =
          [](const DatabaseUrl&, const CaptureSetup& setup, const std::stop_token& stop) {
            return connect_as_source(*served().source, setup, stop);
          },
      .open_target =
          [](const DatabaseUrl&, const std::string& apply_id, const std::stop_token& stop) {
            return connect_as_target(*served().target, apply_id, stop);
          },
      .portability = portability};
  register_engine(engine);
  served() = {&source, &target};
}

// The linker takes this in place of Tandem's own, which has an object file to itself.
uint64_t random_number() { return served().source->server.dice.any(); }

}  // namespace tandem
