// Batches are sized by time, since a change takes microseconds on a cached table and milliseconds on a cold
// one. The number of workers climbs to where more no longer pay: it is doubled, or halved, for as long as
// that is an improvement, and then holds for a while.

#include "apply/parallel/tuner.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace tandem {
namespace {

// Large batches touch each cached page less often. Short ones let the number of workers rise sooner.
constexpr Duration usual_batch_time = 1s;
constexpr Duration slow_batch_time = 200ms;
constexpr Duration longest_batch_time = 5s;
constexpr Duration shortest_telling_time = 30ms;
constexpr double fewest_changes = 8;
constexpr double most_changes = 1e6;
constexpr double fastest_growth = 32;
// Twice the workers must be this much faster.
constexpr double least_gain = 1.2;
constexpr size_t rounds_between_trials = 20;
// Changes that take longer than this are probably waiting for a disk, which can serve many at once.
constexpr double slow_change_seconds = 0.0002;

double seconds_in(Duration time) { return std::chrono::duration<double>(std::max(time, 1us)).count(); }

}  // namespace

// Commits take turns, so over a long distance a batch must last for many of them.
Duration Tuner::batch_time(bool is_slow) const {
  return std::clamp<Duration>(commit_time_ * std::max<int64_t>(10, 2 * static_cast<int64_t>(workers_)),
                              is_slow ? slow_batch_time : usual_batch_time, longest_batch_time);
}

void Tuner::set_most_workers(size_t most) {
  most_workers_ = std::max<size_t>(most, 1);
  workers_ = std::min(workers_, most_workers_);
}

void Tuner::observe(const Sample& sample) {
  // The estimate rises slowly, so that one slow commit does not count.
  if (sample.committing > 0us) {
    commit_time_ =
        commit_time_ == 0us ? sample.committing : std::min(sample.committing, commit_time_ * 5 / 4);
  }
  const bool is_slow = seconds_in(sample.writing) > slow_change_seconds * static_cast<double>(sample.changes);
  const double growth =
      std::min(seconds_in(batch_time(is_slow)) / seconds_in(sample.writing), fastest_growth);
  const auto fitting = static_cast<uint64_t>(
      std::clamp(static_cast<double>(sample.changes) * growth, fewest_changes, most_changes));
  const bool has_grown = fitting > batch_changes_ * 3 / 2;
  // A batch that ended early says only that more would have fitted.
  batch_changes_ = growth < 1 ? fitting : std::max(batch_changes_, fitting);

  // While batches are still tiny, a gain would be due to their growth.
  if (sample.busy_workers != workers_ || sample.writing < shortest_telling_time || (!is_slow && has_grown))
    return;
  round_ = {workers_, round_.batches + 1, round_.changes + static_cast<double>(sample.changes),
            round_.seconds + seconds_in(sample.occupying)};
  if (round_.batches >= (is_slow ? 2 : 4)) end_round(std::exchange(round_, {}));
}

void Tuner::end_round(const Round& round) {
  if (rounds_to_hold_ > 0) {
    --rounds_to_hold_;
    return;
  }
  const bool has_lost =
      to_beat_ && round.rate() < to_beat_->rate() * (tries_more_ ? least_gain : 1 / least_gain);
  const size_t factor = tries_more_ && round.seconds > slow_change_seconds * round.changes ? 4 : 2;
  const size_t next =
      std::clamp<size_t>(tries_more_ ? workers_ * factor : workers_ / factor, 1, most_workers_);
  if (has_lost || next == workers_) {
    if (has_lost) workers_ = std::min(to_beat_->workers, most_workers_);
    to_beat_.reset();
    tries_more_ = !tries_more_;
    rounds_to_hold_ = rounds_between_trials;
  } else {
    to_beat_ = round;
    workers_ = next;
  }
  log::debug("{} workers applied {:.0f} changes a second; going on with {}, and batches of {}", round.workers,
             round.rate(), workers_, batch_changes_);
}

}  // namespace tandem
