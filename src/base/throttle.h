#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>

#include "base/clock.h"

namespace tandem {

// Limits several threads to one shared rate. spend() and wait() are separate, so that a thread can wait at a
// point where it holds no lock.
class Throttle {
 public:
  Throttle(Clock& clock, std::optional<uint64_t> bytes_per_second)
      : clock_(clock), rate_(bytes_per_second), paid_until_(clock.elapsed()) {}

  void spend(uint64_t bytes) {
    if (!rate_) return;
    const std::lock_guard lock(mutex_);
    // Time spent idle earns a short burst at most.
    paid_until_ =
        std::max(paid_until_, clock_.elapsed() - Duration(100ms)) + Duration(bytes * 1'000'000 / *rate_);
  }

  void wait(const std::stop_token& stop) {
    if (!rate_) return;
    std::unique_lock lock(mutex_);
    const Duration delay = paid_until_ - clock_.elapsed();
    lock.unlock();
    if (delay > Duration::zero()) clock_.sleep(delay, stop);
  }

 private:
  Clock& clock_;
  std::optional<uint64_t> rate_;
  std::mutex mutex_;
  Duration paid_until_;
};

}  // namespace tandem
