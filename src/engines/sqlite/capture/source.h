// sqlite/capture/ is the source: it takes snapshots, and turns what the triggers have logged into
// transactions. Read installed/triggers.cpp first, then log_reader.cpp and net_changes.cpp.
#pragma once

#include <memory>
#include <stop_token>

#include "connector/source.h"

namespace tandem::sqlite {

std::unique_ptr<Source> open_source(const DatabaseUrl& url, const CaptureSetup& setup,
                                    const std::stop_token& stop);
std::string describe_log_holder(const CaptureSetup& setup);

}  // namespace tandem::sqlite
