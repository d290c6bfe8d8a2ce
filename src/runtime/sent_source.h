#pragma once

#include "model/trail_source.h"
#include "runtime/setup.h"

namespace tandem {

// What is told of a send's trail, which must exist.
TrailSource source_as_sent(const Setup& setup, const SendConfig& send);

}  // namespace tandem
