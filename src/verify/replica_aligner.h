#pragma once

#include <optional>
#include <string>

#include "verify/snapshot_aligner.h"

namespace tandem {

// How to learn how far another tool's replica has come.
struct LagSource {
  enum class Kind { none, query, subscription, standby };

  // The queries if there are any, and otherwise whatever the two databases show of each other.
  static LagSource find(BySide<Viewer*> viewers, BySide<std::string> queries);

  // For people.
  std::string_view describe() const;

  Kind kind = Kind::none;
  // Without one, the source stands at the end of its log.
  BySide<std::string> queries;
};

// Never holds the tool. It waits until the replica has passed the position that the source had after a view,
// and for `patience` at most.
class ReplicaAligner : public PlainAligner {
 public:
  ReplicaAligner(BySide<Viewer*> viewers, LagSource lag_source, Clock& clock, Duration time_limit)
      : PlainAligner(viewers, clock, time_limit), lag_source_(std::move(lag_source)) {}

  std::vector<Unsettled> unsettled_in(const std::vector<const TablePair*>& tables) override;
  void begin_wait() override;
  bool is_wait_over() override;

 private:
  std::optional<Position> ask(Side side) const;
  std::optional<Position> reached() const;

  LagSource lag_source_;
  std::optional<Position> goal_;
  // Set while the goal may still come down to the flushed end of the log.
  std::optional<Duration> flush_delay_;
  // Set once the wait is given up.
  std::string failure_;
};

}  // namespace tandem
