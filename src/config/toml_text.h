// For whatever writes a config.

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/settings/database_url.h"

namespace tandem {

// The inside of a TOML string in which nothing is taken for a variable.
std::string toml_escaped(std::string_view text);
// Like SOURCE_PASSWORD.
std::string variable_name(const std::string& database, const std::string& part);
// The inside of a TOML string, with what `variable` gives for its name in the place of each secret.
std::string url_with_variables(const DatabaseUrl& url,
                               const std::function<std::string(const std::string&)>& variable);

}  // namespace tandem
