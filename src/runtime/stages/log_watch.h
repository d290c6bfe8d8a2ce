#pragma once

#include <stop_token>

#include "runtime/setup/setup.h"
#include "runtime/setup/supervisor.h"

namespace tandem {

// Watches how much log a capture holds on its source, and acts at the limit. It has its own connection,
// since the log grows fastest while the capture is paused or has failed. Returns when stopped.
void watch_source_log(const Setup& setup, const CaptureConfig& capture, Supervisor& supervisor, Clock& clock,
                      const std::stop_token& stop);

}  // namespace tandem
