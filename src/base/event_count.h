#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "base/clock.h"
#include "base/error.h"

namespace tandem {

// Wakes threads that would otherwise poll. Read rings(), look for work, then wait() with what was
// read: a ring in between is not lost.
class Doorbell {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    ++rings_;
    rung_.notify_all();
  }

  uint64_t rings() {
    const std::lock_guard lock(mutex_);
    return rings_;
  }

  // Throws Stopped as soon as a stop is requested.
  void wait(uint64_t rings_seen, Duration at_most, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    rung_.wait_for(lock, stop, at_most, [&] { return rings_ != rings_seen; });
    throw_if_stopped(stop);
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any rung_;
  uint64_t rings_ = 0;
};

}  // namespace tandem
