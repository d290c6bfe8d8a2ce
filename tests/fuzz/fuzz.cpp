#include "fuzz.h"

#include "base/error.h"
#include "base/log.h"
#include "disk.h"

// NOLINTNEXTLINE(bugprone-exception-escape): that is how a finding is reported
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tandem::log::set_level(tandem::log::Level::error);
  tandem::simulation::Dice dice(1);
  tandem::simulation::Disk files(dice);
  try {
    tandem::fuzz::parse({data, size}, files);
  } catch (const tandem::Error& error) {
    if (error.kind() == tandem::ErrorKind::bug) throw;
  }
  return 0;
}
