#pragma once

#include <map>
#include <string>

#include "config/config.h"
#include "config/section.h"

namespace tandem {

// `config` has the captures and applies, and the validations before this one.
ValidateConfig read_validation(const std::string& name, const Section& section, const Config& config,
                               const std::map<std::string, DatabaseConfig>& databases);
// A relative path of a command starts from `folder`.
AlertConfig read_alert(const std::string& name, const Section& section, const std::string& folder);

}  // namespace tandem
