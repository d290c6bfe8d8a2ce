#include "apply/parallel/worker.h"

#include <utility>

#include "base/log.h"

namespace tandem {
namespace {

// The server cannot see that a later batch waits for an earlier one's commit. If the earlier needs one of its
// locks, only this ends the deadlock.
constexpr Duration worker_lock_timeout = 1s;

}  // namespace

Worker::Worker(const ConnectToTarget& connect, EventCount& events, Clock& clock)
    : events_(events), clock_(clock), thread_(clock.start_thread([this, &connect] {
        try {
          run(connect);
        } catch (const std::exception& error) {
          if (!stop_.stop_requested()) log::debug("going on with fewer connections: {}", error.what());
          state_ = State::refused;
          events_.notify();
        }
      })) {}

void Worker::start(Job& job) {
  next_ = &job;
  events_.notify();
}

void Worker::run(const ConnectToTarget& connect) {
  target_ = connect(stop_.get_token());
  state_ = State::connected;
  while (true) {
    events_.notify();
    clock_.await(
        events_, [&] { return next_ != nullptr; }, stop_.get_token());
    Job& job = *next_.exchange(nullptr);
    bool is_done = false;
    try {
      try {
        is_done = apply(job);
      } catch (const Error& error) {
        if (!error.is_recoverable()) throw;
        job.error = std::current_exception();
      }
      if (!is_done) target_->transaction().rollback();
    } catch (const std::exception&) {
      job.error = std::current_exception();
    }
    // The job may be gone as soon as its state changes.
    const Job::SharedState state = job.state;
    *state = is_done ? Job::State::done : Job::State::failed;
  }
}

std::map<TableWriter*, TableWriter*> Worker::open_tables(const Job& job) {
  // Nobody else holds the tables from before a schema change.
  std::erase_if(writers_, [](const auto& entry) { return entry.first.use_count() == 1; });
  std::map<TableWriter*, TableWriter*> counterparts;
  for (const OpenTable* table : job.tables) {
    std::unique_ptr<TableWriter>& writer = writers_[table->spec];
    if (!writer) writer = table->spec->open(*target_);
    if (writer->layout() != table->writer->layout())
      throw transient_error(fmt::format("{} has been altered on the target", table->spec->name.to_string()));
    counterparts[table->writer.get()] = writer.get();
  }
  return counterparts;
}

// Returns false if the predecessor has failed.
bool Worker::apply(Job& job) {
  const std::map<TableWriter*, TableWriter*> counterparts = open_tables(job);
  const Job::Counterpart counterpart = [&](TableWriter* writer) { return counterparts.at(writer); };
  const auto write = [&](const std::vector<RowSet>& sets) {
    const Duration start = clock_.elapsed();
    for (const RowSet& set : sets) counterpart(set.table->writer.get())->write_set(set.operation, set.rows);
    target_->concurrent().await_writes();
    job.sample.writing += clock_.elapsed() - start;
  };

  const Duration start = clock_.elapsed();
  if (!std::exchange(has_open_transaction_, !job.to))
    target_->concurrent().begin_unfenced(job.fencing_token.lock_timeout.value_or(worker_lock_timeout));
  write(job.schedule.early);
  if (job.predecessor) {
    clock_.await(
        events_, [&] { return *job.predecessor != Job::State::open; }, stop_.get_token());
    if (*job.predecessor == Job::State::failed) return false;
  }
  write(job.schedule.late);
  // A server that has restarted may have lost the predecessor's commit, which was not yet durable.
  if (job.to) target_->concurrent().fence(job.fencing_token, job.from);
  job.finish(*target_, counterpart);
  if (!job.to) return true;

  const Duration written_at = clock_.elapsed();
  target_->progress().write_position(*job.to);
  target_->transaction().commit();
  job.sample.committing = clock_.elapsed() - written_at;
  job.sample.occupying = clock_.elapsed() - start;
  return true;
}

}  // namespace tandem
