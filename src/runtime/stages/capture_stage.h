#pragma once

#include "capture/capture.h"
#include "runtime/setup/setup.h"

namespace tandem {

// `setup` and `capture` must outlive the settings.
CaptureSettings capture_settings(const Setup& setup, const CaptureConfig& capture, bool once);

// Logs what stays on the capture's source, holding its log, and how to remove it.
void say_what_holds_log(const Setup& setup, const CaptureConfig& capture);

// One attempt, which ends only by throwing.
void run_capture(const Setup& setup, const CaptureConfig& capture, bool once, CaptureLink& link,
                 ProgressBoard& board, Clock& clock, const std::stop_token& stop);

}  // namespace tandem
