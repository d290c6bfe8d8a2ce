#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>

namespace tandem {

using Duration = std::chrono::microseconds;
using namespace std::chrono_literals;

class EventCount;

// Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  // Microseconds since 1970, UTC.
  virtual int64_t wall_time_us() = 0;
  // Time since some fixed moment; never goes back.
  virtual Duration elapsed() = 0;
  // Throws Stopped as soon as a stop is requested.
  virtual void sleep(Duration duration, const std::stop_token& stop) = 0;
  // Like sleep(), but also returns once the count of `wakeups` differs from `seen`.
  virtual void wait(EventCount& wakeups, uint64_t seen, Duration at_most, const std::stop_token& stop);
  // Waits until `condition` holds. Whoever makes it hold must notify `wakeups`.
  void await(EventCount& wakeups, const std::function<bool()>& condition, const std::stop_token& stop);
  // For a thread that waits only through this clock, so that a simulated clock can schedule it. Releasing the
  // result joins the thread.
  virtual std::shared_ptr<void> start_thread(std::function<void()> work);
};

Clock& system_clock();

// Tells a loop when to do something that it does only now and then.
class Interval {
 public:
  Interval(Clock& clock, Duration length) : clock_(clock), length_(length), last_(clock.elapsed()) {}

  // True at most once in each interval.
  bool due() {
    const Duration now = clock_.elapsed();
    if (now - last_ < length_) return false;
    last_ = now;
    return true;
  }

 private:
  Clock& clock_;
  Duration length_;
  Duration last_;
};

}  // namespace tandem
