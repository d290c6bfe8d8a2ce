#pragma once

#include <memory>

#include "connector/change_probe.h"
#include "engines/postgres/client/session.h"

namespace tandem::postgres {

// `session` must outlive it.
std::unique_ptr<ChangeProbe> open_change_probe(Session& session);

}  // namespace tandem::postgres
