#pragma once

#include <functional>
#include <future>

namespace tandem {

// Runs one piece of work at a time on another thread. The destructor waits for the work, so declare the task
// after the members that the work uses.
class BackgroundTask {
 public:
  // Call finish() before starting the next piece of work.
  void start(std::function<void()> work) { outcome_ = std::async(std::launch::async, std::move(work)); }

  // Waits for the work, if there is any, and throws what it threw.
  void finish() {
    if (outcome_.valid()) outcome_.get();
  }

 private:
  std::future<void> outcome_;
};

}  // namespace tandem
