#pragma once

#include <memory>
#include <thread>

#include "runtime/setup/setup.h"

namespace tandem {

// Sends one alert's notices, on a thread of its own: one when a condition begins, and one when it is over.
// Sent notices are stored so that a restart does not repeat them, and a lock file picks one sending process.
class Alerter {
 public:
  // The references must outlive it. With `is_once`, a stopped stage raises no alert.
  Alerter(const Setup& setup, const AlertConfig& alert, bool is_once, Clock& clock);
  Alerter(const Alerter&) = delete;
  Alerter& operator=(const Alerter&) = delete;
  ~Alerter();

  // Sends the remaining notices without their usual delays, and stops.
  void finish(const std::stop_token& stop);

 private:
  class Notifier;

  std::unique_ptr<Notifier> teller_;
  std::jthread thread_;
};

}  // namespace tandem
