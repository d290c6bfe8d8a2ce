#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace tandem {

// Chooses the size of batches and the number of workers, from how long the target takes.
class Tuner {
 public:
  // A batch that has committed.
  struct Sample {
    uint64_t changes = 0;
    // The time for its rows, and for the commit alone, if that is known.
    Duration writing{0};
    Duration committing{0};
    // From its hand-over to its commit, without the time to open tables.
    Duration occupying{0};
    // How many workers were in use, if it had to wait for one. Otherwise 0, since more would not have helped.
    size_t busy_workers = 0;
  };

  uint64_t batch_changes() const { return batch_changes_; }
  size_t workers() const { return workers_; }

  void set_most_workers(size_t most);
  void observe(const Sample& sample);

 private:
  struct Round {
    size_t workers = 0;
    size_t batches = 0;
    double changes = 0;
    double seconds = 0;

    double rate() const { return static_cast<double>(workers) * changes / seconds; }
  };

  Duration batch_time(bool is_slow) const;
  void end_round(const Round& round);

  uint64_t batch_changes_ = 16;
  Duration commit_time_{0};
  size_t workers_ = 2;
  size_t most_workers_ = 1;
  Round round_;
  // While another number of workers is on trial: the round before it.
  std::optional<Round> to_beat_;
  bool tries_more_ = true;
  size_t rounds_to_hold_ = 0;
};

}  // namespace tandem
