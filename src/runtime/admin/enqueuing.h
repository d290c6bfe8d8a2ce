#pragma once

#include <stop_token>
#include <string>

#include "model/message.h"
#include "runtime/setup/setup.h"

namespace tandem {

// The capture named `trail` or, if that is empty, the only capture.
const CaptureConfig& chosen_capture(const Setup& setup, const std::string& trail);

// Commits the message in the capture's database. Throws a usage error if it is malformed.
void enqueue_message(const Setup& setup, const CaptureConfig& capture, const Message& message,
                     const std::stop_token& stop);

}  // namespace tandem
