#pragma once

#include <stop_token>

#include "connector/diagnostics.h"
#include "runtime/setup/setup.h"

namespace tandem {

// These check the stages that send, receive or publish a trail. Nothing is sent or created.
void check_receive(const Setup& setup, const CaptureConfig& capture, Diagnostics& diagnostics,
                   const std::stop_token& stop);
void check_send(const Setup& setup, const SendConfig& send, Diagnostics& diagnostics,
                const std::stop_token& stop);
void check_publisher(const Setup& setup, const PublishConfig& publish, Diagnostics& diagnostics,
                     const std::stop_token& stop);
// For an apply of a received trail.
void check_distant_source(const Setup& setup, const ApplyConfig& apply, Diagnostics& diagnostics);

}  // namespace tandem
