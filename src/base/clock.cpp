#include "base/clock.h"

#include <thread>

#include "base/event_count.h"
#include "base/log.h"

namespace tandem {
namespace {

class SystemClock : public Clock {
 public:
  int64_t wall_time_us() override {
    return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()).count();
  }
  Duration elapsed() override {
    return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
  }
  void sleep(Duration duration, const std::stop_token& stop) override {
    EventCount().wait(0, duration, stop);
  }
};

}  // namespace

void Clock::wait(EventCount& wakeups, uint64_t seen, Duration at_most, const std::stop_token& stop) {
  wakeups.wait(seen, at_most, stop);
}

void Clock::await(EventCount& wakeups, const std::function<bool()>& condition, const std::stop_token& stop) {
  for (uint64_t seen = wakeups.count(); !condition(); seen = wakeups.count()) wait(wakeups, seen, 1h, stop);
}

std::shared_ptr<void> Clock::start_thread(std::function<void()> work) {
  return std::make_shared<std::jthread>([work = std::move(work), label = log::thread_label()] {
    log::set_thread_label(label);
    work();
  });
}

Clock& system_clock() {
  static SystemClock clock;
  return clock;
}

}  // namespace tandem
