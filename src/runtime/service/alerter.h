#pragma once

#include <memory>
#include <thread>

#include "runtime/setup/setup.h"

namespace tandem {

// Sends one alert's notices, on a thread of its own: one when a condition begins, and one when it is over.
// What has been told is stored, and of several processes only one sends.
class Alerter {
 public:
  // The references must outlive it. In a run that ends by itself, stages that it leaves alone are no news.
  Alerter(const Setup& setup, const AlertConfig& alert, bool is_once, Clock& clock);
  Alerter(const Alerter&) = delete;
  Alerter& operator=(const Alerter&) = delete;
  ~Alerter();

  // Tells what is left to tell, without waiting for anything to last, and stops.
  void finish(const std::stop_token& stop);

 private:
  class Teller;

  std::unique_ptr<Teller> teller_;
  std::jthread thread_;
};

}  // namespace tandem
