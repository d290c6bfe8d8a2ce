// mysql/capture/ is the source: it takes snapshots, and turns the binary log into transactions while tracking
// schema changes. Start with source.cpp, then log_reader.cpp.
#pragma once

#include <memory>
#include <stop_token>

#include "connector/source.h"

namespace tandem::mysql {

std::unique_ptr<Source> open_source(const DatabaseUrl& url, const CaptureSetup& setup,
                                    const std::stop_token& stop);

}  // namespace tandem::mysql
