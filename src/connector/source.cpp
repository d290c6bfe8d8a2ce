#include "connector/source.h"

namespace tandem {

std::string restart_capture_advice(const CaptureSetup& setup) {
  return fmt::format(
      "start the capture anew with `tandem teardown {}`, then `tandem recopy APPLY --all` for each apply "
      "that reads it, and run again",
      setup.name);
}

}  // namespace tandem
