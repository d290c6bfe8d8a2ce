#include "hosts.h"

#include <utility>

#include "runtime/service/run_setup.h"
#include "runtime/stages/apply_stage.h"
#include "runtime/stages/capture_stage.h"

namespace tandem::simulation {

void Process::start_stage(const std::string& name, Attempt attempt) {
  crowd_.start(name, [this, &stage = stages_[name], attempt = std::move(attempt)] {
    while (true) {
      try {
        stage.stop = {};
        stage.is_at_work = true;
        return attempt(stage.board, stage.stop.get_token());
      } catch (const std::exception& error) {
        world_.note_error(error);
      }
      stage.is_at_work = false;
      world_.scheduler.sleep(world_.dice.up_to(200ms), {});
    }
  });
}

void Process::interrupt_a_stage() {
  const auto number = static_cast<ptrdiff_t>(world_.dice.below(stages_.size()));
  std::next(stages_.begin(), number)->second.stop.request_stop();
}

void Process::run_near() {
  start_stage("start", [this](ProgressBoard&, const std::stop_token& stop) {
    setup_ = Setup::find(*world_.near_disk, config_path, std::nullopt);
    locks_ = claim_stages(*setup_, setup_->config().stage_names(), stop);
    start_near_stages();
  });
}

void Process::start_near_stages() {
  const Setup& setup = setup_.value();
  link_.set_starting(true);
  start_stage("capture", [&](ProgressBoard& board, const std::stop_token& stop) {
    run_capture(setup, setup.config().capture("capture"), false, link_, board, world_.scheduler, stop);
  });
  start_stage("apply", [&](ProgressBoard& board, const std::stop_token& stop) {
    run_apply(setup, setup.config().apply("apply"), link_, board, world_.scheduler, stop);
  });
  start_stage("send", [&](ProgressBoard& board, const std::stop_token& stop) {
    send_to_far_host(world_, setup, link_, board, stop);
  });
  start_stage("validate",
              [&](ProgressBoard&, const std::stop_token& stop) { validate_target(world_, setup, stop); });
  start_stage("status", [&](ProgressBoard&, const std::stop_token&) { write_statuses(); });
}

// A fence goes by them.
void Process::write_statuses() {
  for (;; world_.scheduler.sleep(200ms, {})) {
    for (const char* name : {"capture", "apply"}) {
      const Stage& stage = stages_.at(name);
      const StageState state = stage.is_at_work ? StageState::running : StageState::retrying;
      setup_.value().stage(name).write_status(StageStatus{name, name, state, stage.board.read()}.encode());
    }
  }
}

void Process::run_far() {
  start_stage("receive", [this](ProgressBoard& board, const std::stop_token& stop) {
    receive_from_near_host(world_, link_.wakeups, board, stop);
  });
  start_stage("consume", [this](ProgressBoard&, const std::stop_token& stop) {
    consume_far_trail(world_, link_.wakeups, stop);
  });
}

}  // namespace tandem::simulation
