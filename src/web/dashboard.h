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
  // Processes that share a setup's stages also share its address: one listens, and the others wait their
  // turn.
  enum class IfTaken { fail, wait };

  explicit Dashboard(IfTaken if_taken);
  Dashboard(const Dashboard&) = delete;
  Dashboard& operator=(const Dashboard&) = delete;
  ~Dashboard();

  // From now on it shows that setup, or with no `config` nothing. If it throws, all is as it was.
  void show(const std::shared_ptr<const Setup>& setup, const std::optional<WebConfig>& config);

 private:
  class Implementation;

  std::unique_ptr<Implementation> implementation_;
};

}  // namespace tandem
