#include <gtest/gtest.h>

#include <cstdlib>

#include "base/log.h"
#include "engines/engines.h"

int main(int argument_count, char** arguments) {
  // Properties are seeded, so that a run can be repeated. Set RC_PARAMS to try other cases.
  setenv("RC_PARAMS", "seed=1 max_success=150", 0);
  tandem::log::set_level(tandem::log::Level::error);
  tandem::register_engines();
  testing::InitGoogleTest(&argument_count, arguments);
  return RUN_ALL_TESTS();
}
