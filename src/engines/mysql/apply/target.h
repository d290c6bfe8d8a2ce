// mysql/apply/ is the target: transactions, progress, row writes and DDL. Start with target.cpp; session.h
// explains how DDL survives a crash, though it is not transactional.
#pragma once

#include <memory>
#include <stop_token>

#include "connector/target.h"

namespace tandem::mysql {

std::unique_ptr<Target> open_target(const DatabaseUrl& url, const std::string& apply_id,
                                    const std::stop_token& stop);

}  // namespace tandem::mysql
