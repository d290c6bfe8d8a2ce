#pragma once

#include <stop_token>
#include <string>

#include "model/message.h"
#include "runtime/setup/setup.h"

namespace tandem {

// The one that is named or, if `trail` is empty, the only one.
const CaptureConfig& chosen_capture(const Setup& setup, const std::string& trail);

// Commits it in the capture's database. Throws a usage error if it makes no sense.
void enqueue_message(const Setup& setup, const CaptureConfig& capture, const Message& message,
                     const std::stop_token& stop);

}  // namespace tandem
