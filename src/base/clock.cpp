#include "base/clock.h"

#include "base/event_count.h"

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
  void sleep(Duration duration, const std::stop_token& stop) override { Doorbell().wait(0, duration, stop); }
};

}  // namespace

void Clock::wait(Doorbell& bell, uint64_t rings_seen, Duration at_most, const std::stop_token& stop) {
  bell.wait(rings_seen, at_most, stop);
}

Clock& system_clock() {
  static SystemClock clock;
  return clock;
}

}  // namespace tandem
