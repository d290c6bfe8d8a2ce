// runtime/service/ is the running process: it starts the stages, reloads the config and sends alerts. Start
// with run_service(), which calls run_setup.h to check the stages and runner.h to supervise them.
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
  // Called with each setup before it is used, including the first. It may throw to refuse the setup.
  std::function<void(const std::shared_ptr<const Setup>&)> adopt;
  // Whether a signal has asked for a reload since the last call.
  std::function<bool()> is_signalled;
};

// Like run_setup(), but reloads the config on request. A config that fails its checks is refused, and the
// stages keep running. Otherwise they are restarted, unless nothing that affects them has changed.
RunOutcome run_service(Setup setup, const RunOptions& options, const ServiceHooks& hooks, Clock& clock,
                       const std::stop_token& stop);

// Asks each process that runs a stage of the setup to reload, and waits for its answer. Throws the first
// refusal, and returns what is left for the operator to do.
std::set<std::string> reload_config(const Setup& setup, Clock& clock);

}  // namespace tandem
