#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "connector/engine.h"
#include "cross_engine/crossing.h"

namespace tandem {

// Nothing within one engine.
std::optional<Crossing> crossing_for(const DatabaseUrl& source, const DatabaseUrl& target);
// As the target for that source.
std::unique_ptr<Target> open_target(const DatabaseUrl& source, const DatabaseUrl& target,
                                    const std::string& apply_id, const std::stop_token& stop);

}  // namespace tandem
