#pragma once

#include <memory>

#include "connector/scout.h"
#include "engines/postgres/session.h"

namespace tandem::postgres {

// `session` must outlive it.
std::unique_ptr<Scout> open_scout(Session& session);

}  // namespace tandem::postgres
