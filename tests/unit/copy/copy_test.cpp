#include <gmock/gmock.h>

#include "base/throttle.h"
#include "copy/table_loader.h"

namespace tandem {
namespace {

using testing::ElementsAre;

struct ManualClock : Clock {
  int64_t wall_time_us() override { return now.count(); }
  Duration elapsed() override { return now; }
  void sleep(Duration duration, const std::stop_token& /*stop*/) override { now += duration; }

  Duration now{0};
};

TEST(Ranges, CoverEveryIntegerOnce) {
  const int64_t least = KeyRange().low;
  EXPECT_THAT(ranges_starting_at({least, 5, 5, 9}),
              ElementsAre(KeyRange{.high = 4}, KeyRange{5, 8}, KeyRange{.low = 9}));
}

TEST(Ranges, WhatIsLeftLeavesOutWhatIsDone) {
  const std::vector<CopiedRange> done = {{{.high = 9}}, {{20, 29}}, {{.low = 40}}};
  EXPECT_THAT(ranges_left({}, done), ElementsAre(KeyRange{10, 19}, KeyRange{30, 39}));
  EXPECT_THAT(ranges_left({15, 35}, done), ElementsAre(KeyRange{15, 19}, KeyRange{30, 35}));
  EXPECT_THAT(ranges_left({20, 29}, done), ElementsAre());
}

TEST(Throttle, HoldsTheRateAndSavesUpOnlyAShortBurst) {
  ManualClock clock;
  Throttle throttle(clock, 1000);
  for (int step = 0; step < 10; ++step) {
    throttle.spend(500);
    throttle.wait({});
  }
  EXPECT_EQ(clock.now, 5s);
  clock.now = 60s;
  throttle.spend(1000);
  throttle.wait({});
  EXPECT_EQ(clock.now, 60900ms);
}

}  // namespace
}  // namespace tandem
