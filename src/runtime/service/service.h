#pragma once

#include <functional>
#include <memory>
#include <set>
#include <stop_token>

#include "runtime/service/runner.h"

namespace tandem {

struct ServiceHooks {
  // Reads the config anew. Unset if it cannot be reloaded.
  std::function<Setup()> read_again;
  // Given each setup that is to be used, the first too. It may throw to refuse one.
  std::function<void(const std::shared_ptr<const Setup>&)> adopt;
  // Whether a signal has asked for a reload since the last call.
  std::function<bool()> is_signalled;
};

// As run_setup(), and reloads the config on request. One that would not start is refused, and the stages go
// on as they were. Otherwise they are stopped and started, unless nothing that bears on them has changed.
RunOutcome run_service(Setup setup, const RunOptions& options, const ServiceHooks& hooks, Clock& clock,
                       const std::stop_token& stop);

// Asks each process that runs a stage of the setup, and waits for its answer. Throws the first refusal,
// and returns what is left for the operator to do.
std::set<std::string> reload_config(const Setup& setup, Clock& clock);

}  // namespace tandem
