// web/ serves the dashboard (assets/), its JSON API and the Prometheus metrics. Start with Dashboard;
// server.h speaks HTTP, guard.h admits requests, and routes.h lists the groups of routes.
#pragma once

#include <memory>
#include <optional>

#include "config/web_config.h"

namespace tandem {

class Setup;

// Throws what would keep a dashboard from starting, other than its address being taken.
void require_fit_for_serving(const WebConfig& config);

// The dashboard, its API and the metrics of a running Tandem. For one thread.
class Dashboard {
 public:
  // What to do if the address is in use. Processes that split a setup's stages share one address, so they
  // wait.
  enum class IfTaken { fail, wait };

  explicit Dashboard(IfTaken if_taken);
  Dashboard(const Dashboard&) = delete;
  Dashboard& operator=(const Dashboard&) = delete;
  ~Dashboard();

  // Serves `setup` from now on, or stops serving if `config` is unset. If it throws, nothing has changed.
  void show(const std::shared_ptr<const Setup>& setup, const std::optional<WebConfig>& config);

 private:
  class Implementation;

  std::unique_ptr<Implementation> implementation_;
};

}  // namespace tandem
