#include "runtime/setup/supervisor.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace tandem {
namespace {

constexpr Duration first_backoff = 50ms;
constexpr Duration longest_restart_pause = 5s;

}  // namespace

Supervisor::Supervisor(StageFolder folder, std::string kind, Clock& clock, Attempt attempt)
    : folder_(std::move(folder)),
      kind_(std::move(kind)),
      clock_(clock),
      attempt_(std::move(attempt)),
      last_nudge_(folder_.last_nudge()),
      paused_(folder_.is_paused() || folder_.is_held()) {
  if (const auto earlier = folder_.read_status()) {
    board_.update([&](StageProgress& progress) { progress.position = earlier->progress.position; });
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { supervise(stop); });
}

void Supervisor::supervise(const std::stop_token& stop) {
  log::set_thread_label(folder_.name());
  while (!stop.stop_requested()) {
    const uint64_t seen = wakeups_.count();
    try {
      if (const auto token = begin_attempt()) {
        const std::stop_callback pass_on(stop, [source = attempt_stop_]() mutable { source.request_stop(); });
        attempt_(board_, *token);
      } else {
        wakeups_.wait(seen, first_backoff, stop);
      }
    } catch (const Stopped&) {
      log::debug("stopped");
    } catch (const Error& error) {
      handle(error);
    } catch (const std::exception& error) {
      handle(Error(ErrorKind::bug, fmt::format("internal error: {}", error.what()),
                   "report this as a bug in Tandem"));
    }
    const std::lock_guard lock(mutex_);
    if (std::exchange(attempting_, false)) wakeups_.notify();
  }
}

std::optional<std::stop_token> Supervisor::begin_attempt() {
  const std::lock_guard lock(mutex_);
  if (paused_ || failed_ || clock_.elapsed() < retry_at_) return std::nullopt;
  attempting_ = true;
  nudged_ = false;
  attempt_stop_ = {};
  board_.update([](StageProgress& progress) {
    progress = {.position = progress.position,
                .complete_at_us = progress.complete_at_us,
                .traffic = progress.traffic,
                .applied = progress.applied};
  });
  return attempt_stop_.get_token();
}

void Supervisor::handle(const Error& error) {
  const StageProgress progress = board_.read();
  board_.update([](StageProgress& ended) {
    ended.connected = false;
    ended.settled_on.reset();
  });
  const std::lock_guard lock(mutex_);
  if (failed_) return;
  const bool is_repeat = error_ && std::string_view(error_->what()) == error.what();
  error_ = error;
  standing_by_ = dynamic_cast<const Standby*>(&error) != nullptr;
  if (error.kind() != ErrorKind::transient) {
    // A nudge during this attempt may have brought the fix, such as a recopy request, so try once more.
    failed_ = !nudged_;
    if (failed_) log::write(log::Level::error, error.cause_and_fix());
    return;
  }
  const Duration now = clock_.elapsed();
  const bool got_somewhere = progress.position != trouble_position_ ||
                             (progress.connected && now - retry_at_ > longest_restart_pause);
  if (!trouble_since_ || got_somewhere) {
    trouble_since_ = now;
    trouble_position_ = progress.position;
    backoff_ = {};
  }
  backoff_ = std::clamp(2 * backoff_, first_backoff, standing_by_ ? Duration(500ms) : longest_restart_pause);
  retry_at_ = now + backoff_;
  if (!is_repeat) log::warning("{}; {}", error.what(), standing_by_ ? "standing by" : "retrying");
}

StageStatus Supervisor::status() {
  const std::lock_guard lock(mutex_);
  StageStatus status{.name = folder_.name(), .kind = kind_, .progress = board_.read()};
  if (source_log_) {
    status.source_log_bytes = source_log_->bytes;
    status.server_log_limit_bytes = source_log_->server_limit_bytes;
  }
  if (error_ && !failed_ && attempting_ &&
      (status.progress.connected || !status.progress.cut_off_because.empty())) {
    log::write_about(folder_.name(), log::Level::info, "working again");
    error_.reset();
  }
  if (stopped_) status.progress.cut_off_because.clear();
  if (!status.progress.cut_off_because.empty()) {
    status.progress.put_off = status.progress.cut_off_because;
    status.fix = "start the Tandem that sends; `tandem status` there shows what is in its way";
  }
  if (status.progress.put_off.empty()) {
    put_off_since_.reset();
  } else if (!put_off_since_) {
    put_off_since_ = clock_.elapsed();
  }
  status.state = status.progress.copy ? StageState::copying : StageState::running;
  if (!status.progress.held_because.empty()) status.state = StageState::paused;
  if (!status.progress.cut_off_because.empty()) status.state = StageState::retrying;
  if (error_) status.state = standing_by_ ? StageState::standby : StageState::retrying;
  if (stopped_) status.state = StageState::stopped;
  if (failed_) status.state = StageState::failed;
  if (paused_ && !attempting_) {
    status.state = StageState::paused;
    status.progress.connected = false;
  }
  status.error = status.progress.put_off;
  if (const auto& error = error_ ? error_ : source_log_alert_) {
    status.error = error->what();
    status.fix = error->fix();
  }
  return status;
}

StageStatus Supervisor::tend() {
  try {
    const bool paused = folder_.is_paused() || folder_.is_held();
    const std::string nudge = folder_.last_nudge();
    const std::lock_guard lock(mutex_);
    if (std::exchange(paused_, paused) != paused) {
      log::write_about(folder_.name(), log::Level::info, paused ? "pausing" : "resuming");
    }
    if (paused) attempt_stop_.request_stop();
    if (std::exchange(last_nudge_, nudge) != nudge) {
      if (std::exchange(failed_, false)) error_.reset();
      nudged_ = true;
      retry_at_ = {};
      wakeups_.notify();
    }
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
  StageStatus now = status();
  try {
    if (std::string encoded = now.encode(); encoded != written_status_) {
      folder_.write_status(encoded);
      written_status_ = std::move(encoded);
    }
  } catch (const Error& error) {
    // A full disk must not end the process: the stage itself reports it, and retries.
    log::debug("{}", error.what());
  }
  return now;
}

void Supervisor::fail(const Error& error) {
  std::unique_lock lock(mutex_);
  failed_ = true;
  error_ = error;
  log::write(log::Level::error, error.cause_and_fix());
  attempt_stop_.request_stop();
  while (attempting_) {
    const uint64_t seen = wakeups_.count();
    lock.unlock();
    wakeups_.wait(seen, first_backoff, {});
    lock.lock();
  }
}

void Supervisor::set_source_log(std::optional<HeldLog> held, const std::optional<Error>& alert) {
  const std::lock_guard lock(mutex_);
  source_log_ = held;
  source_log_alert_ = alert;
}

std::optional<Error> Supervisor::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

Duration Supervisor::time_in_trouble() const {
  const std::lock_guard lock(mutex_);
  const auto since = error_ ? trouble_since_ : put_off_since_;
  return since ? clock_.elapsed() - *since : Duration::zero();
}

void Supervisor::request_stop() { thread_.request_stop(); }

void Supervisor::stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  thread_.join();
  stopped_ = true;
  last_nudge_ = folder_.last_nudge();
  tend();
}

}  // namespace tandem
