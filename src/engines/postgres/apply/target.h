// engines/postgres/apply/ writes to a target. Start with target.cpp. target_table matches a table with the
// source's, table_writer chooses between COPY, sets and single rows, and statements builds the SQL.
#pragma once

#include <memory>
#include <stop_token>

#include "connector/target.h"

namespace tandem::postgres {

std::unique_ptr<Target> open_target(const DatabaseUrl& url, const std::string& apply_id,
                                    const std::stop_token& stop);

}  // namespace tandem::postgres
