#pragma once

#include "copy/copy_plan.h"
#include "runtime/setup/setup.h"

namespace tandem {

// Differs whenever an apply has something new to do about its tables. Nothing before its trail has a
// manifest. Read it before the things that it stands for.
std::optional<uint64_t> apply_goal_digest(const Setup& setup, const TrailUse& apply);

CopyGoal make_copy_goal(const Setup& setup, const ApplyConfig& apply, const Manifest& manifest,
                        const RecopyRequests& requests);

// Throws if the target is the source, is of another engine, or was not loaded at the start position.
void require_fit_pair(const Setup& setup, const ApplyConfig& apply, Source& source, Target& target);

}  // namespace tandem
