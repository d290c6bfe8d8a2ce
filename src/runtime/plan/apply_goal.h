// runtime/plan/ works out what an apply must do: which tables to copy, with which settings, and after which
// other stages. Start here with the goal (the tables that the target should have), then read apply_role.h.
#pragma once

#include "copy/copy_plan.h"
#include "runtime/setup/setup.h"

namespace tandem {

// Changes whenever an apply must plan its tables again. Nothing until its trail has a manifest. Read it
// before the manifest and the recopy requests, so that no change to them is missed.
std::optional<uint64_t> apply_goal_digest(const Setup& setup, const TrailUse& apply);

CopyGoal make_copy_goal(const Setup& setup, const ApplyConfig& apply, const Manifest& manifest,
                        const RecopyRequests& requests);

// Throws if the target is the source itself, or is a backup from another position than start_position.
void require_fit_pair(const Setup& setup, const ApplyConfig& apply, Source& source, Target& target);

}  // namespace tandem
