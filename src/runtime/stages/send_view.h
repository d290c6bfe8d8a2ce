#pragma once

#include <memory>

#include "runtime/setup/setup.h"
#include "trail/trail_view.h"

namespace tandem {

// For a send or a publisher, whose files it reads only when it is first asked for a manifest. The setup must
// outlive it.
std::unique_ptr<TrailView> make_send_view(const Setup& setup, const TrailUse& send);

}  // namespace tandem
