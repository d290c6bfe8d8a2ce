#pragma once

#include <optional>
#include <string>

#include "verify/snapshot_aligner.h"

namespace tandem {

// How to learn how far another tool's replica has come.
struct LagSource {
  enum class Kind { none, query, subscription, standby };

  // Uses the user's queries if there are any. Otherwise detects a standby or a subscription.
  static LagSource find(BySide<Viewer*> viewers, BySide<std::string> queries);

  // For people.
  std::string_view describe() const;

  Kind kind = Kind::none;
  // Without a source query, the source's position is the end of its log.
  BySide<std::string> queries;
};

// For a replica that another tool writes, and that Tandem cannot pause. Waits until the replica has passed
// the position that the source had after its view, for `time_limit` at most.
class ReplicaAligner : public PlainAligner {
 public:
  ReplicaAligner(BySide<Viewer*> viewers, LagSource lag_source, Clock& clock, Duration time_limit)
      : PlainAligner(viewers, clock, time_limit), lag_source_(std::move(lag_source)) {}

  std::vector<InFlightRows> in_flight_rows(const std::vector<const TablePair*>& tables) override;
  void begin_wait() override;
  bool is_wait_over() override;

 private:
  std::optional<Position> ask(Side side) const;
  std::optional<Position> reached() const;

  LagSource lag_source_;
  std::optional<Position> goal_;
  // Set until the goal has been lowered to the flushed end of the source's log.
  std::optional<Duration> flush_delay_;
  // Set once the wait is given up.
  std::string failure_;
};

}  // namespace tandem
