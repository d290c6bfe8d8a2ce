#pragma once

#include <stop_token>

#include "connector/large_objects.h"
#include "model/settings/database_url.h"

namespace tandem::postgres {

LargeObjectsWritten match_large_objects(const DatabaseUrl& source, const DatabaseUrl& target,
                                        const LargeObjectJudge& judge, const std::stop_token& stop);

}  // namespace tandem::postgres
