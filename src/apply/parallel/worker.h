#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>

#include "apply/parallel/tuner.h"
#include "apply/parallel/write_set.h"
#include "base/arena.h"
#include "base/event_count.h"

namespace tandem {

using ConnectToTarget = std::function<std::unique_ptr<Target>(const std::stop_token&)>;

// One target transaction for a worker, or a part of one. The worker owns it while its state is `open`.
struct Job {
  enum class State { open, done, failed };
  using SharedState = std::shared_ptr<std::atomic<State>>;
  // The writer on the worker's connection that stands for one on the apply's own.
  using Counterpart = std::function<TableWriter*(TableWriter*)>;

  std::unique_ptr<Arena> arena;
  std::vector<const OpenTable*> tables;
  Schedule schedule;
  FencingToken fencing_token;
  // The position that the target must have before the commit, and the one that it has afterwards. Without
  // `to`, the job does not commit, and the worker's next job goes on in the same transaction.
  Position from;
  std::optional<Position> to;
  // Makes the last checks and writes, once every row is written.
  std::function<void(Target&, const Counterpart&)> finish;
  // The job that must commit first, if any.
  SharedState predecessor;

  SharedState state = std::make_shared<std::atomic<State>>(State::open);
  // Null if it failed only because its predecessor did.
  std::exception_ptr error;
  Tuner::Sample sample;
};

// A thread with its own connection to the target. It notifies `events` whenever its state or a job's changes.
class Worker {
 public:
  enum class State { connecting, connected, refused };

  // The references must outlive it.
  Worker(const ConnectToTarget& connect, EventCount& events, Clock& clock);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { request_stop(); }

  State state() const { return state_; }
  // It must be connected, and its last job must have ended, and not failed if it was a part. `job` must live
  // until it has ended, or the worker has.
  void start(Job& job);
  void request_stop() { stop_.request_stop(); }

 private:
  void run(const ConnectToTarget& connect);
  bool apply(Job& job);
  std::map<TableWriter*, TableWriter*> open_tables(const Job& job);

  EventCount& events_;
  Clock& clock_;
  std::stop_source stop_;
  std::atomic<State> state_ = State::connecting;
  std::atomic<Job*> next_ = nullptr;
  std::unique_ptr<Target> target_;
  bool has_open_transaction_ = false;
  std::map<std::shared_ptr<const OpenTable::Spec>, std::unique_ptr<TableWriter>> writers_;
  std::shared_ptr<void> thread_;
};

}  // namespace tandem
