#include "runtime/plan/apply_hold.h"

#include <fmt/format.h>

namespace tandem {

ApplyHold::ApplyHold(const Setup& setup, const ApplyConfig& apply, Clock& clock, const std::stop_token& stop)
    : clock_(clock),
      folder_(setup.stage(apply.name)),
      hold_(folder_.hold()),
      target_(setup.open_target(apply, stop)) {
  constexpr Duration time_limit = 30s;
  for (const Duration deadline = clock.elapsed() + time_limit; !target_->progress().try_lock();
       clock.sleep(20ms, stop)) {
    if (folder_.is_running() && clock.elapsed() < deadline) continue;
    throw operator_error(fmt::format("another Tandem is writing the target of {}", apply.name),
                         "run this command with that Tandem's state folder, or stop it");
  }
  fencing_token_.epoch = target_->progress().take_over(setup.stage(apply.trail).id(), 1);
}

void ApplyHold::release() {
  target_.reset();
  folder_.nudge();
  hold_.reset();
  // Wait briefly for the apply to reconnect, so that the next command does not see its outdated status.
  for (const Duration deadline = clock_.elapsed() + 2s; clock_.elapsed() < deadline; clock_.sleep(20ms, {})) {
    if (!folder_.is_running() || folder_.is_paused()) break;
    if (folder_.read_status().value_or(StageStatus()).progress.connected) break;
  }
}

}  // namespace tandem
