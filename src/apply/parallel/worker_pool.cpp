#include "apply/parallel/worker_pool.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/units.h"

namespace tandem {
namespace {

// For the batches of all workers together.
constexpr uint64_t most_bytes_running = 64 * mebibyte;
constexpr Duration longest_idle_time = 5s;
constexpr Duration shortest_rest = 100ms;
constexpr Duration longest_rest = 60s;

}  // namespace

WorkerPool::WorkerPool(WorkerSettings settings, Target& target, Clock& clock, std::stop_token stop)
    : settings_(std::move(settings)), target_(target), clock_(clock), stop_(std::move(stop)) {
  if (!target.has<ConcurrentTransactions>()) settings_.most_workers = 1;
  tuner_.set_most_workers(settings_.most_workers);
}

void WorkerPool::stop() {
  for (Worker& worker : workers_) worker.request_stop();
  workers_.clear();
}

bool WorkerPool::is_usable() const {
  return most_workers_.value_or(settings_.most_workers) > 1 && clock_.elapsed() >= rests_until_;
}

bool WorkerPool::is_due(uint64_t changes, uint64_t bytes) const {
  return changes >= tuner_.batch_changes() || bytes >= most_bytes_running / tuner_.workers();
}

void WorkerPool::start_workers() {
  // The application needs connections too.
  if (!most_workers_)
    most_workers_ = std::min(settings_.most_workers, target_.concurrent().spare_connections() / 2);
  if (workers_.remove_if([](const Worker& worker) { return worker.state() == Worker::State::refused; }) > 0) {
    most_workers_ = workers_.size();
  }
  tuner_.set_most_workers(*most_workers_);
  while (is_usable() && workers_.size() < tuner_.workers())
    workers_.emplace_back(settings_.connect, events_, clock_);
}

Worker* WorkerPool::free_worker() {
  for (Worker& worker : workers_) {
    if (worker.state() == Worker::State::connected &&
        std::ranges::count(running_, &worker, &Running::worker) == 0)
      return &worker;
  }
  return nullptr;
}

void WorkerPool::collect_committed() {
  while (!running_.empty() && *running_.front().job->state == Job::State::done) {
    tuner_.observe(running_.front().job->sample);
    running_.front().committed();
    running_.pop_front();
    next_rest_ = next_rest_ * 9 / 10;
  }
}

void WorkerPool::await(const std::function<bool()>& condition) {
  const auto holds = [&] {
    collect_committed();
    return condition();
  };
  clock_.await(events_, holds, stop_);
}

void WorkerPool::throw_if_failed() const {
  if (!running_.empty() && *running_.front().job->state == Job::State::failed)
    std::rethrow_exception(running_.front().job->error);
}

bool WorkerPool::reserve() {
  last_used_at_ = clock_.elapsed();
  has_waited_ = false;
  await([&] {
    throw_if_failed();
    start_workers();
    const bool has_room =
        running_.empty() || (running_.size() < tuner_.workers() && free_worker() != nullptr);
    has_waited_ = has_waited_ || !has_room;
    return has_room;
  });
  return free_worker() != nullptr;
}

void WorkerPool::hand_over(std::unique_ptr<Job> job, std::function<void()> committed) {
  std::vector<const WriteSet*> earlier;
  for (const Running& other : running_) earlier.push_back(&other.job->schedule.written);
  job->schedule = schedule(std::move(job->schedule.early), earlier);
  job->from = handed_over_to_ ? *handed_over_to_ : target_.progress().read_position().value_or(Position());
  handed_over_to_ = job->to;
  if (!running_.empty()) job->predecessor = running_.back().job->state;
  if (has_waited_) job->sample.busy_workers = running_.size() + 1;
  Worker* worker = free_worker();
  worker->start(*running_.emplace_back(Running{std::move(job), worker, std::move(committed)}).job);
}

void WorkerPool::drain() {
  if (!handed_over_to_) return;
  await([&] {
    throw_if_failed();
    return running_.empty();
  });
  handed_over_to_.reset();
  last_used_at_ = clock_.elapsed();
}

void WorkerPool::roll_back() {
  if (!std::exchange(handed_over_to_, std::nullopt)) return;
  const auto has_failed = [](const Running& one) { return *one.job->state == Job::State::failed; };
  await([&] { return std::ranges::all_of(running_, has_failed); });
  if (running_.empty()) return;
  // The order of writing may have been the cause, and would be again.
  next_rest_ = std::clamp(2 * next_rest_, shortest_rest, longest_rest);
  rests_until_ = clock_.elapsed() + next_rest_;
  for (const Running& failed : std::exchange(running_, {})) {
    try {
      if (failed.job->error) std::rethrow_exception(failed.job->error);
    } catch (const Error& error) {
      if (!error.is_recoverable()) throw;
    }
  }
}

void WorkerPool::release_idle_workers() {
  if (!most_workers_ || !running_.empty()) return;
  const bool is_idle = clock_.elapsed() - last_used_at_ > longest_idle_time;
  while (workers_.size() > (is_idle ? 0 : tuner_.workers())) workers_.pop_back();
  if (is_idle) most_workers_.reset();
}

}  // namespace tandem
