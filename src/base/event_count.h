#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "base/clock.h"
#include "base/error.h"

namespace tandem {

// Wakes threads that would otherwise poll. Read count(), look for work, then wait() with the count that was
// read: a notify() in between is not lost.
class EventCount {
 public:
  void notify() {
    const std::lock_guard lock(mutex_);
    ++count_;
    notified_.notify_all();
  }

  uint64_t count() {
    const std::lock_guard lock(mutex_);
    return count_;
  }

  // Throws Stopped as soon as a stop is requested.
  void wait(uint64_t seen, Duration at_most, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    notified_.wait_for(lock, stop, at_most, [&] { return count_ != seen; });
    throw_if_stopped(stop);
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any notified_;
  uint64_t count_ = 0;
};

}  // namespace tandem
