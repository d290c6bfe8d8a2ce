#pragma once

#include <memory>
#include <stop_token>

#include "runtime/setup/setup.h"

namespace tandem {

// Pauses an apply, if it is running, and takes over its fencing token so that a command can write the target.
// If this process dies, the apply resumes by itself.
class ApplyHold {
 public:
  // The references must outlive it.
  ApplyHold(const Setup& setup, const ApplyConfig& apply, Clock& clock, const std::stop_token& stop);

  Target& target() { return *target_; }
  const FencingToken& fencing_token() const { return fencing_token_; }
  // Lets the apply try again, also if it had failed.
  void release();

 private:
  Clock& clock_;
  StageFolder folder_;
  std::unique_ptr<FileLock> hold_;
  std::unique_ptr<Target> target_;
  FencingToken fencing_token_;
};

}  // namespace tandem
