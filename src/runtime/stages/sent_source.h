#pragma once

#include "model/settings/trail_source.h"
#include "runtime/setup/setup.h"

namespace tandem {

// Describes the source of a send's trail for the far end. The trail must exist.
TrailSource source_as_sent(const Setup& setup, const SendConfig& send);

}  // namespace tandem
