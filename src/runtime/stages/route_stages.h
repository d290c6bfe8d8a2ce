#pragma once

#include <stop_token>
#include <string>

#include "model/progress/stage_progress.h"
#include "runtime/setup/setup.h"
#include "trail/capture_link.h"

namespace tandem {

class Listeners;

// Each is one attempt, which ends only by throwing.
void run_send(const Setup& setup, const SendConfig& send, CaptureLink& link, ProgressBoard& board,
              Clock& clock, const std::stop_token& stop);
// With `once`, sets the link's goal, and reports no applied position to the sender until that is reached.
void run_receive(const Setup& setup, const CaptureConfig& capture, Listeners& listeners, bool once,
                 CaptureLink& link, ProgressBoard& board, Clock& clock, const std::stop_token& stop);
void run_publisher(const Setup& setup, const PublishConfig& publish, CaptureLink& link, ProgressBoard& board,
                   Clock& clock, const std::stop_token& stop);

// Waits until the trail has a manifest. Throws Standby while its capture stands by.
void await_trail(const Setup& setup, const std::string& trail, CaptureLink& link, Clock& clock,
                 const std::stop_token& stop);

}  // namespace tandem
