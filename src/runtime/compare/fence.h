#pragma once

#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>

#include "copy/copy_records.h"
#include "runtime/status/stage_probe.h"
#include "trail/trail_reader.h"
#include "verify/in_flight_changes.h"
#include "verify/snapshot_aligner.h"

namespace tandem {

// Aligns the views of an apply's two databases by positions: it holds the apply, opens the source's view,
// lets the apply run up to the last transaction that the view sees, and opens the target's.
//
// Verdicts do not rest on that having worked. Whatever position the target's view has, the trail tells which
// transactions one view shows and the other does not, and their rows are unsettled. It is asked for keys
// only, never for values.
class Fence : public SnapshotAligner, private StageProbe {
 public:
  // The references and the viewers must outlive it.
  Fence(const Setup& setup, const ApplyConfig& apply, BySide<Viewer*> viewers, Clock& clock,
        std::stop_token stop);

  bool is_exact() const override { return true; }
  void open(bool holds_target, const std::function<void()>& read_source) override;
  std::vector<Unsettled> unsettled_in(const std::vector<const TablePair*>& tables) override;
  void close() override;

  // Begins a transaction as the apply. Throws unless the target still stands where its view does.
  void begin_writing(Target& target) const;

 private:
  void raise();
  void align(bool holds_target, const std::function<void()>& read_source);
  void let_apply_reach_sight(Position head, Position mark);
  // Hands the changes of that apply's trail to `add`, as Doubts takes them.
  using Add = std::function<bool(const Change&, Side)>;
  std::function<bool(const Change&)> translated(const ApplyConfig& apply, Add add) const;
  void add_own_changes(InFlightChanges& in_flight);
  void add_other_writers(InFlightChanges& in_flight);
  void add_parked(InFlightChanges& in_flight);
  void require_copies(InFlightChanges& in_flight);

  BySide<Viewer*> viewers_;
  std::unique_ptr<FileLock> lock_;
  // Nothing is waited for while such a view is open: a writer that waits for it keeps the capture out.
  BySide<bool> blocks_writers_{};
  Visibility visibility_;
  // The trail holds all that the source's view sees by here, if it is known to.
  std::optional<Position> end_;
  std::optional<Position> recorded_;
  Position applied_;
  // The target had recorded at least this before its view began.
  Position released_;
  // From before the target's view, since they cannot be read in it. What has changed since may not be in it.
  StoredCopies copies_before_;
  std::set<uint64_t> parked_before_;
  // Opened early, while the trails still reach back that far. By apply.
  std::map<std::string, TrailReader> readers_;
};

}  // namespace tandem
