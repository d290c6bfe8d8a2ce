// model/progress/ says how far a stage, a table's copy or a validation has come. Start with StageProgress.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "model/position.h"

namespace tandem {

struct CopyProgress {
  uint64_t tables = 0;
  uint64_t tables_done = 0;
  uint64_t rows = 0;
  // From the source's size estimates.
  double fraction_done = 0;

  friend bool operator==(const CopyProgress&, const CopyProgress&) = default;
};

// What has passed through a stage since it was started.
struct Traffic {
  Traffic& operator+=(const Traffic& more) {
    transactions += more.transactions;
    changes += more.changes;
    return *this;
  }

  uint64_t transactions = 0;
  uint64_t changes = 0;
};

// What a stage reports to its supervisor.
struct StageProgress {
  // The attempt has got past connecting and setting up.
  bool connected = false;
  // Everything at or before it is done.
  std::optional<Position> position;
  // For a capture: its last read found the end of the log.
  bool caught_up = false;
  // For a capture or a receive: the trail has all that was committed before this time.
  std::optional<int64_t> complete_at_us;
  // For a capture or an apply: when its database last answered.
  std::optional<int64_t> heard_at_us;
  Traffic traffic;
  std::optional<CopyProgress> copy;
  // For a capture: the tables that it cannot start on yet, and why. For a send: what is stuck downstream.
  std::string put_off;
  // Why the stage has paused itself, such as a full trail. Empty if it has not.
  std::string held_because;
  // For an apply: the digest of its goal (see apply_goal_digest()), once all the tables in that goal are
  // copied, built and replicating.
  std::optional<uint64_t> settled_on;
  // For an apply: the transaction that stopped it.
  std::optional<Position> stopped_at;

  // For an apply: what another stage must do before it can begin.
  std::string waiting_for;
  // For a receive: why nothing can arrive.
  std::string cut_off_because;
  // For a send: the position of the applies downstream, once all have finished their copies.
  std::optional<Position> applied;
};

// Advances a time in steps of half a second or more, since a stage's status is stored whenever it changes.
inline void move_on(std::optional<int64_t>& time_us, int64_t to_us) {
  constexpr int64_t step_us = 500'000;
  if (!time_us || to_us >= *time_us + step_us) time_us = to_us;
}

// Written by a stage's threads and read by its supervisor.
class ProgressBoard {
 public:
  template <typename Edit>
  void update(Edit edit) {
    const std::lock_guard lock(mutex_);
    edit(progress_);
  }

  StageProgress read() const {
    const std::lock_guard lock(mutex_);
    return progress_;
  }

 private:
  mutable std::mutex mutex_;
  StageProgress progress_;
};

}  // namespace tandem
