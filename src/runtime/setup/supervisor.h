#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/event_count.h"
#include "connector/source.h"
#include "runtime/setup/stage_folder.h"

namespace tandem {

// Another Tandem is doing the stage's work.
class Standby : public Error {
 public:
  Standby() : Error(ErrorKind::transient, "another Tandem holds this stage's lock in the database") {}
};

// Keeps one stage going on a thread of its own. This is the one place where an error's kind decides what
// happens: a transient one is retried with back-off, and any other waits for a nudge.
class Supervisor {
 public:
  // One try at the stage's work. It ends only by throwing.
  using Attempt = std::function<void(ProgressBoard&, const std::stop_token&)>;

  Supervisor(StageFolder folder, std::string kind, Clock& clock, Attempt attempt);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  // Only a failure to allocate can throw here.
  ~Supervisor() { stop(); }  // NOLINT(bugprone-exception-escape)

  // Call often: obeys pauses and nudges, and writes the status to the stage's folder.
  StageStatus tend();

  // Stops the current attempt, waits for it to end, and leaves the stage failed. Thread-safe.
  void fail(const Error& error);
  void set_source_log(std::optional<HeldLog> held, const std::optional<Error>& alert);

  // Why the stage has failed or is retrying.
  std::optional<Error> error() const;
  // How long the stage has been retrying without progress, or reporting work that it has put off.
  Duration time_in_trouble() const;
  std::optional<Position> position() const { return board_.read().position; }

  void request_stop();
  // Joins the thread, and writes the final status.
  void stop();

 private:
  void supervise(const std::stop_token& stop);
  std::optional<std::stop_token> begin_attempt();
  void handle(const Error& error);
  StageStatus status();

  StageFolder folder_;
  std::string kind_;
  Clock& clock_;
  Attempt attempt_;
  ProgressBoard board_;
  EventCount wakeups_;
  std::string written_status_;
  std::string last_nudge_;

  mutable std::mutex mutex_;
  std::stop_source attempt_stop_;
  bool attempting_ = false;
  bool paused_;
  bool failed_ = false;
  bool nudged_ = false;
  bool standing_by_ = false;
  bool stopped_ = false;
  std::optional<Error> error_;
  Duration retry_at_{0};
  Duration backoff_{0};
  std::optional<Duration> trouble_since_;
  std::optional<Position> trouble_position_;
  std::optional<Duration> put_off_since_;
  std::optional<HeldLog> source_log_;
  std::optional<Error> source_log_alert_;

  std::jthread thread_;
};

}  // namespace tandem
