#include "runtime/setup/supervisor.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>

#include "support.h"

namespace tandem {
namespace {

class SupervisorTest : public testing::Test {
 protected:
  static StageStatus tend_until(Supervisor& supervisor, StageState state) {
    StageStatus status = supervisor.tend();
    for (; status.state != state; status = supervisor.tend()) std::this_thread::yield();
    return status;
  }

  ScratchFolder scratch;
  StageFolder folder{local_file_system(), scratch.path, "stage"};
  std::atomic<int> attempts = 0;
};

TEST_F(SupervisorTest, RetriesWhatIsTransientAndWaitsForANudgeAfterAnythingElse) {
  Supervisor supervisor(folder, "apply", system_clock(), [&](ProgressBoard&, const std::stop_token&) {
    throw ++attempts < 3 ? transient_error("passing") : operator_error("lasting", "fix it");
  });
  EXPECT_EQ(tend_until(supervisor, StageState::failed).fix, "fix it");
  EXPECT_EQ(attempts, 3);
  folder.nudge();
  tend_until(supervisor, StageState::failed);
  EXPECT_EQ(attempts, 4);
}

TEST_F(SupervisorTest, ANudgeJustBeforeAFailureIsNotLost) {
  std::latch begun(1);
  std::latch nudged(1);
  Supervisor supervisor(folder, "apply", system_clock(), [&](ProgressBoard&, const std::stop_token&) {
    if (++attempts == 1) begun.count_down();
    nudged.wait();
    throw operator_error("lasting");
  });
  begun.wait();
  folder.nudge();
  supervisor.tend();
  nudged.count_down();
  tend_until(supervisor, StageState::failed);
  EXPECT_EQ(attempts, 2);
}

}  // namespace
}  // namespace tandem
