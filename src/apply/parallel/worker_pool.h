// apply/parallel/ writes consecutive batches on several connections at once, and commits them in order. So
// the target always holds a prefix of the source's history. Start here.
#pragma once

#include <deque>
#include <list>
#include <optional>

#include "apply/parallel/worker.h"

namespace tandem {

struct WorkerSettings {
  ConnectToTarget connect;
  // With 1, the apply's own connection writes everything.
  size_t most_workers = 1;
};

// Hands batches to workers, which connect when there is a backlog and leave when it is gone. For one thread.
class WorkerPool {
 public:
  // `target` is the apply's own connection. It and `clock` must outlive the pool.
  WorkerPool(WorkerSettings settings, Target& target, Clock& clock, std::stop_token stop);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { stop(); }

  // False if there can be no workers, or they are resting after a failure.
  bool is_usable() const;
  // Whether a batch of this size should be handed over.
  bool is_due(uint64_t changes, uint64_t bytes) const;
  // Tells of a batch that the apply's own connection has written.
  void observe(uint64_t changes, Duration writing) { tuner_.observe({changes, writing}); }

  // These throw the error of the first batch that has failed, until roll_back().

  // Waits until a worker is free. False if none has connected yet. Outside a transaction.
  bool reserve();
  // Call after reserve(), with all of the job's sets as early. `committed` is called by a later call on this
  // pool, if the batch commits.
  void hand_over(std::unique_ptr<Job> job, std::function<void()> committed);
  // Waits until every batch has committed.
  void drain();

  // Waits until every batch has committed or rolled back. Throws only if that is not known of one.
  void roll_back();
  // Call now and then, after drain().
  void release_idle_workers();
  // Ends the threads, whatever they are doing. Call it before a table of a running batch is closed.
  void stop();

 private:
  struct Running {
    std::unique_ptr<Job> job;
    Worker* worker;
    std::function<void()> committed;
  };

  void start_workers();
  Worker* free_worker();
  void collect_committed();
  void throw_if_failed() const;
  void await(const std::function<bool()>& condition);

  WorkerSettings settings_;
  Target& target_;
  Clock& clock_;
  std::stop_token stop_;
  Tuner tuner_;
  EventCount events_;
  std::deque<Running> running_;

  std::list<Worker> workers_;
  // Unset until the server has been asked how many connections it can spare.
  std::optional<size_t> most_workers_;
  bool has_waited_ = false;
  // Where the last batch that was handed over ends. Unset after a drain.
  std::optional<Position> handed_over_to_;
  Duration last_used_at_{0};
  Duration rests_until_{0};
  Duration next_rest_{0};
};

}  // namespace tandem
