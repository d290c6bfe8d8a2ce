#include <random>

#include "base/bytes.h"

namespace tandem {

uint64_t random_number() {
  std::random_device device;
  return static_cast<uint64_t>(device()) << 32 | device();
}

}  // namespace tandem
