// engines/postgres/capture/ reads a source's changes and snapshots. Start with source.cpp, then change_log.h.
// With a slot, messages go from log_reader through pgoutput_decoder and resume_filter to the trail.
#pragma once

#include <memory>
#include <stop_token>

#include "connector/source.h"

namespace tandem::postgres {

std::unique_ptr<Source> open_source(const DatabaseUrl& url, const CaptureSetup& setup,
                                    const std::stop_token& stop);
std::string describe_log_holder(const CaptureSetup& setup);
std::string admin_sql(const DatabaseUrl& url, bool removes);

}  // namespace tandem::postgres
