#include "base/repeats.h"

#include <gtest/gtest.h>

namespace tandem {
namespace {

TEST(RepeatsTest, LeavesOutWhatKeepsComingAndThenCountsIt) {
  Repeats repeats;
  int admitted = 0;
  for (int second = 0; second < 12; ++second) admitted += repeats.admits("again", second * 1s) ? 1 : 0;
  EXPECT_EQ(admitted, 5);
  EXPECT_TRUE(repeats.admits("once", 0s));
  EXPECT_TRUE(repeats.take_ended(59s).empty());

  const std::vector<Repeats::LeftOut> ended = repeats.take_ended(60s);
  ASSERT_EQ(ended.size(), 1);
  EXPECT_EQ(ended.front().text, "again");
  EXPECT_EQ(ended.front().times, 7);
  EXPECT_TRUE(repeats.admits("again", 61s));
}

}  // namespace
}  // namespace tandem
