#pragma once

#include <string>
#include <vector>

#include "apply/row/conflict.h"
#include "base/clock.h"
#include "connector/target.h"

namespace tandem {

// The conflicts that an apply has resolved. They are kept on its target, and commit with their rows.
class ConflictLog {
 public:
  // Both must outlive it.
  ConflictLog(Target& target, Clock& clock) : target_(target), clock_(clock) {}

  // Inside a transaction.
  void record(ConflictReport report);
  // Outside a transaction. Removes the oldest conflicts.
  void trim(Duration retention, uint64_t most_bytes);
  uint64_t bytes_since_trim() const { return bytes_since_trim_; }

  // Oldest first.
  static std::vector<ConflictReport> read(Target& target, const std::string& apply_id);

 private:
  Target& target_;
  Clock& clock_;
  int64_t last_time_us_ = 0;
  uint64_t bytes_since_trim_ = 0;
};

}  // namespace tandem
