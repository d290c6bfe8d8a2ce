#pragma once

#include "model/settings/trail_source.h"
#include "runtime/setup/setup.h"

namespace tandem {

// What is told of a send's trail, which must exist.
TrailSource source_as_sent(const Setup& setup, const SendConfig& send);

}  // namespace tandem
