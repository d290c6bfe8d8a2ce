#include "runtime/stages/apply_session.h"

#include <algorithm>
#include <utility>

#include "runtime/plan/apply_goal.h"

namespace tandem {

ApplySession::ApplySession(const Setup& setup, const ApplyConfig& apply, CaptureLink& link,
                           ProgressBoard& board, Clock& clock, std::stop_token stop)
    : setup(setup),
      apply(apply),
      link(link),
      board(board),
      clock(clock),
      stop(std::move(stop)),
      role(setup, apply),
      folder(setup.stage(apply.name)),
      trail(setup.trail(apply.trail)),
      digest(apply_goal_digest(setup, apply)),
      target(setup.open_target(apply, this->stop)),
      pool{.apply_id = folder.id(),
           .connect = [&setup,
                       &apply](const std::stop_token& token) { return setup.open_target(apply, token); },
           .size = std::min(apply.copy_workers, target->tables().most_writers())},
      records(*target, pool.apply_id) {}

bool ApplySession::is_outdated() const { return apply_goal_digest(setup, apply) != digest; }

}  // namespace tandem
