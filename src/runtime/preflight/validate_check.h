#pragma once

#include <stop_token>

#include "runtime/preflight/preflight.h"

namespace tandem {

// Examines a validation and its databases, and changes nothing.
StageReport check_validation(const Setup& setup, const ValidateConfig& validation,
                             const std::stop_token& stop);

}  // namespace tandem
