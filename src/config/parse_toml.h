#pragma once

#include <string>
#include <string_view>

#include "config/section.h"

namespace tandem {

// Throws a usage error that names the line, and never quotes a password.
toml::table parse_toml(std::string_view text, const std::string& path);

}  // namespace tandem
