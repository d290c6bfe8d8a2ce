#pragma once

#include <memory>

#include "runtime/setup.h"
#include "transport/sender.h"

namespace tandem {

// What is told of a send's trail, which must exist.
TrailSource source_as_sent(const Setup& setup, const SendConfig& send);

// It reads the send's files only when it is first asked for a manifest. Both arguments must outlive it.
std::unique_ptr<TrailView> make_send_view(const Setup& setup, const SendConfig& send);

}  // namespace tandem
