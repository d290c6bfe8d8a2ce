#include <gtest/gtest.h>

#include <algorithm>

#include "apply/parallel/tuner.h"

namespace tandem {
namespace {

// Feeds the tuner a backlog, on a target that can work on `capacity` batches at once.
void drain(Tuner& tuner, int batches, Duration per_change, size_t capacity, Duration commit = 1ms) {
  for (; batches > 0; --batches) {
    const uint64_t changes = tuner.batch_changes();
    const Duration writing = per_change * changes * std::max(tuner.workers(), capacity) / capacity;
    tuner.observe({changes, writing, commit, writing + commit, tuner.workers()});
  }
}

Tuner tuner_with(size_t most_workers) {
  Tuner tuner;
  tuner.set_most_workers(most_workers);
  return tuner;
}

TEST(Tuner, ATargetThatWaitsForItsDiskSoonGetsEveryWorkerAndSmallBatches) {
  Tuner tuner = tuner_with(32);
  drain(tuner, 8, 2ms, 1000);
  EXPECT_EQ(tuner.workers(), 32);
  EXPECT_EQ(tuner.batch_changes(), 100);
}

TEST(Tuner, WorkersStopWhereMoreNoLongerPay) {
  for (const size_t cores : {2, 4, 8}) {
    Tuner tuner = tuner_with(32);
    drain(tuner, 40, 10us, cores);
    EXPECT_EQ(tuner.workers(), cores);
    EXPECT_EQ(tuner.batch_changes(), 100'000);
  }
}

TEST(Tuner, WorkersLeaveOnceTheCacheIsWarm) {
  Tuner tuner = tuner_with(32);
  drain(tuner, 8, 2ms, 1000);
  drain(tuner, 130, 10us, 4);
  EXPECT_EQ(tuner.workers(), 4);
}

TEST(Tuner, NoMoreWorkersThanAllowedOrThanHadWork) {
  Tuner limited = tuner_with(3);
  drain(limited, 20, 2ms, 1000);
  EXPECT_EQ(limited.workers(), 3);

  Tuner idle = tuner_with(32);
  for (int batch = 0; batch < 20; ++batch) idle.observe({100, 200ms, 1ms, 201ms, 0});
  EXPECT_EQ(idle.workers(), 2);
}

TEST(Tuner, OverALongDistanceABatchOutlastsManyCommits) {
  Tuner tuner = tuner_with(2);
  drain(tuner, 20, 1ms, 2, 400ms);
  EXPECT_EQ(tuner.batch_changes(), 4000);
}

}  // namespace
}  // namespace tandem
