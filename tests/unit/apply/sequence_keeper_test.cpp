#include "apply/transaction/sequence_keeper.h"

#include <gtest/gtest.h>

#include <limits>

namespace tandem {
namespace {

constexpr int64_t highest = std::numeric_limits<int64_t>::max();
const SequenceSettings in_loop{.is_shared = true, .is_in_loop = true};

SequenceUpdate mark_at(int64_t value, bool is_used = true) { return {.reached = {value, is_used}}; }
SequenceState state_at(SequenceValue reached, int64_t step = 1) { return {reached, step, 1, highest}; }

TEST(SequenceValues, GoBackOnlyWithTheSourceAndOnlyIfNobodyElseDraws) {
  SequenceUpdate update = mark_at(5);
  EXPECT_EQ(value_for(update, state_at({9, true}), {}), std::nullopt);
  update.went_back = true;
  EXPECT_EQ(value_for(update, state_at({9, true}), {}), (SequenceValue{5, true}));
  EXPECT_EQ(value_for(update, state_at({9, true}), {.is_shared = true}), std::nullopt);
}

TEST(SequenceValues, HeadroomEndsWithTheRange) {
  EXPECT_EQ(value_for(mark_at(highest - 1), state_at({1, false}), {.headroom = highest}),
            (SequenceValue{highest, true}));
}

TEST(SequenceValues, AnInterleavedSiteStartsBeyondARestartedSequenceAndThenStays) {
  EXPECT_EQ(value_for(mark_at(11, false), state_at({2, false}, 2), in_loop), (SequenceValue{10, true}));
  EXPECT_EQ(value_for(mark_at(10), state_at({11, false}, 2), in_loop), std::nullopt);
  EXPECT_EQ(value_for(mark_at(99), state_at({10, true}, 2), in_loop), std::nullopt);
}

}  // namespace
}  // namespace tandem
