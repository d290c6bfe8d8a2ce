#pragma once

#include <memory>

#include "runtime/setup/setup.h"
#include "trail/trail_view.h"

namespace tandem {

// The trail as a send's or a publisher's rules let it out. Its state files are read only at the first request
// for a manifest. `setup` must outlive it.
std::unique_ptr<TrailView> make_send_view(const Setup& setup, const TrailUse& send);

}  // namespace tandem
