#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "apply/batch_builder.h"
#include "trail/capture_link.h"
#include "trail/trail_reader.h"

namespace tandem {

// Writes a long transaction on a spare connection while it is still being captured, and commits it once the
// trail has it. For one thread, and only between the apply's batches.
class EagerApply {
 public:
  // The references must outlive it, and so must `link`. It does nothing if that is null.
  EagerApply(CaptureLink* link, TrailReader& reader, TargetTransaction& transaction,
             IncomingTransaction& incoming, BatchBuilder& batch, const WriteSettings& settings, Clock& clock,
             std::stop_token stop);

  // Starts on the capture's offer, or goes on with it, without waiting. `is_held` says that the apply has a
  // fence.
  void advance(bool is_held);
  bool has_begun(const TransactionHeader& transaction) const {
    return attempt_ && transaction.source_id == attempt_->uncommitted->source_id();
  }
  // Writes the rest of the reader's current transaction, which it has begun, and commits it. `next_change`
  // reads the changes. Returns false, with nothing committed, if the transaction must be applied as any
  // other.
  bool finish(const TransactionHeader& transaction, const std::function<const Change*()>& next_change);
  // Rolls back what it has written, if anything.
  void give_up(std::string_view why);

 private:
  // Which changes have been folded, in which order.
  struct Digest {
    void add(const Change& change);
    bool operator==(const Digest& other) const { return changes == other.changes && hash == other.hash; }

    uint64_t changes = 0;
    uint64_t hash = 0;
    std::string record;
  };

  struct Attempt {
    std::shared_ptr<const UncommittedTransaction> uncommitted;
    size_t parts_read = 0;
    Duration last_read_at{0};
    Digest digest;
    bool has_rows = false;
    std::optional<Duration> held_since;
    std::shared_ptr<ConstraintChecks> checks = std::make_shared<ConstraintChecks>();
    // The worker has the first, once `is_first_started`.
    std::deque<std::unique_ptr<Job>> jobs;
    bool is_first_started = false;
    std::unique_ptr<Worker> worker;
  };

  void start();
  void fold_parts();
  void fold(const Change& change);
  void fold_rest(const TransactionHeader& transaction, const std::function<const Change*()>& next_change);
  // Keeps the worker busy, and returns how many jobs it has yet to finish. Throws if one has failed.
  size_t feed_worker();
  void await_jobs(size_t most_left);

  CaptureLink* link_;
  TrailReader& reader_;
  TargetTransaction& transaction_;
  IncomingTransaction& incoming_;
  BatchBuilder& batch_;
  const WriteSettings& settings_;
  Clock& clock_;
  std::stop_token stop_;
  // Stands in for the header, which is not known before the commit.
  TransactionHeader forecast_;
  std::optional<Attempt> attempt_;
};

}  // namespace tandem
