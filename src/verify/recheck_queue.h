#pragma once

#include <map>
#include <stop_token>

#include "verify/rechecker.h"
#include "verify/validation_record.h"
#include "verify/watchlist.h"

namespace tandem {

// The suspects of a round. They are rechecked together, so that the apply is fenced once for all tables.
class RecheckQueue {
 public:
  struct Context {
    BySide<Viewer*> viewers;
    SnapshotAligner* aligner = nullptr;
    // Null if nothing is to be repaired.
    Corrections* corrections = nullptr;
  };

  // The references must outlive it.
  RecheckQueue(Context context, Watchlist& tables, ValidationRecord& record, Clock& clock,
               std::stop_token stop)
      : context_(context), tables_(tables), record_(record), clock_(clock), stop_(std::move(stop)) {}

  void set_moment(const Moment& now) { now_ = now; }
  // Calls conclude() when the queue is full.
  void add(const Watched& table, Suspect suspect);
  // Rechecks the queued suspects, records the verdicts, and repairs faults if there are Corrections.
  void conclude();
  // The time spent in conclude() under an inexact aligner, which is mostly waiting for the replica.
  Duration time_waited() const { return time_waited_; }

 private:
  struct TableSuspects {
    Watched table;
    std::vector<Suspect> suspects;
    std::unordered_set<uint64_t> ids;
    TableReport report;
    bool is_void = false;
  };

  void recheck(const std::vector<TableSuspects*>& cases, Corrections* corrections);
  bool has_new_faults(const TableSuspects& rechecked) const;
  void repair(TableSuspects& rechecked);
  void repair_some(TableSuspects& rechecked, const std::vector<Suspect>& faults);

  Context context_;
  Watchlist& tables_;
  ValidationRecord& record_;
  Clock& clock_;
  std::stop_token stop_;
  Moment now_;
  std::map<TableName, TableSuspects> cases_;
  size_t size_ = 0;
  Duration time_waited_{0};
  // By suspect id: when to try again a repair that the target refused.
  std::map<uint64_t, Duration> refused_;
};

}  // namespace tandem
