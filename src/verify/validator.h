#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "verify/feeds.h"
#include "verify/hash_diff.h"
#include "verify/recheck_queue.h"

namespace tandem {

struct ValidatorSettings {
  std::optional<uint64_t> rows_per_table;
  // 0 for no sweep.
  uint64_t sweep_rows = 0;
  // The share of the time that the feeds' rows may take to read, and likewise the sweep's.
  int64_t load_percent = 5;
};

// Checks rows round after round, and keeps the record up to date.
class Validator {
 public:
  // The references must outlive it.
  Validator(Watchlist& tables, HashDiff& hash_diff, RecheckQueue::Context context,
            std::vector<std::unique_ptr<Feed>> feeds, ValidatorSettings settings, ValidationRecord& record,
            Clock& clock, const std::stop_token& stop)
      : tables_(tables),
        hash_diff_(hash_diff),
        recheck_queue_(context, tables, record, clock, stop),
        feeds_(std::move(feeds)),
        settings_(settings),
        record_(record),
        clock_(clock) {}

  // The target has, or is about to get, every change up to `now`. While the target `is_being_built`, a table
  // that cannot be checked is no finding. Returns whether changed rows are waiting for the next round.
  bool run_round(const Moment& now, bool is_being_built);

 private:
  void add_kept_rows(const TableName& name, bool has_been_swept);
  void look_up(const Watched& table, std::vector<OwnedRow> rows, bool are_keys);
  bool read_feeds(const Moment& now);
  void note_sweep(const TableName& name, const std::string& problem);
  bool sweep(Cycle& cycle);
  uint64_t estimate_rows();
  void paced(Duration& due_at, const std::function<void()>& work);
  void note_troubles(bool is_being_built);
  void end_cycle(const Cycle& cycle);

  Watchlist& tables_;
  HashDiff& hash_diff_;
  RecheckQueue recheck_queue_;
  std::vector<std::unique_ptr<Feed>> feeds_;
  ValidatorSettings settings_;
  ValidationRecord& record_;
  Clock& clock_;
  Duration feeds_due_at_ = Duration::min();
  Duration sweep_due_at_ = Duration::min();
  int sweep_failures_ = 0;
};

}  // namespace tandem
