#pragma once

#include <functional>
#include <future>

namespace tandem {

// Runs one piece of work at a time beside its owner. Its end waits for the work, so declare it after
// whatever that uses.
class BackgroundTask {
 public:
  // Not while one is under way.
  void start(std::function<void()> work) { outcome_ = std::async(std::launch::async, std::move(work)); }

  // Waits for the work, if there is any, and throws what it threw.
  void finish() {
    if (outcome_.valid()) outcome_.get();
  }

 private:
  std::future<void> outcome_;
};

}  // namespace tandem
