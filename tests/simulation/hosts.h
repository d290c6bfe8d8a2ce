#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>

#include "runtime/setup/setup.h"
#include "trail/capture_link.h"
#include "world.h"

namespace tandem::simulation {

// One life of Tandem on a host. Its end is a kill -9.
class Process {
 public:
  using Attempt = std::function<void(ProgressBoard&, const std::stop_token&)>;

  explicit Process(World& world) : world_(world), crowd_(world.scheduler) {}

  // Capture, apply with its first copy, send and validation.
  void run_near();
  // The receive, and a consumer that holds its trail against the source's log.
  void run_far();
  // As a pause and a resume would.
  void interrupt_a_stage();

 private:
  struct Stage {
    ProgressBoard board;
    std::stop_source stop;
    bool is_at_work = false;
  };

  // Tries again after each error, as a supervisor and a patient operator would.
  void start_stage(const std::string& name, Attempt attempt);
  void start_near_stages();
  void write_statuses();

  World& world_;
  std::optional<Setup> setup_;
  std::vector<std::unique_ptr<FileLock>> locks_;
  CaptureLink link_;
  std::map<std::string, Stage> stages_;
  Crowd crowd_;
};

// Each is one attempt.
[[noreturn]] void send_to_far_host(World& world, const Setup& setup, CaptureLink& link, ProgressBoard& board,
                                   const std::stop_token& stop);
[[noreturn]] void receive_from_near_host(World& world, EventCount& wakeups, ProgressBoard& board,
                                         const std::stop_token& stop);
[[noreturn]] void consume_far_trail(World& world, EventCount& wakeups, const std::stop_token& stop);
[[noreturn]] void validate_target(World& world, const Setup& setup, const std::stop_token& stop);

}  // namespace tandem::simulation
