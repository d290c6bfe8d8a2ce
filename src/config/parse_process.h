// The sections that are about the process, and about no stage.

#pragma once

#include <string>

#include "config/config.h"
#include "config/section.h"

namespace tandem {

WebConfig read_web(const Section& section, const std::string& folder);
// `config` must already have its stages, which trace_sql names.
log::Settings read_log(const Section& section, const Config& config);

}  // namespace tandem
