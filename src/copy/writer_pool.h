#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "connector/target.h"

namespace tandem {

// Gives parallel workers their own connections to an apply's target, and their own fencing token slots.
struct WriterPool {
  std::string apply_id;
  std::function<std::unique_ptr<Target>(const std::stop_token&)> connect;
  int64_t epoch = 0;
  size_t size = 1;

  // Slot 0 is the apply's own, and the last is for catching staging tables up.
  FencingToken token_of_worker(size_t worker) const { return {epoch, 1 + worker}; }
  FencingToken token_for_staging() const { return {epoch, 1 + size}; }
  size_t slots() const { return size + 2; }
};

}  // namespace tandem
