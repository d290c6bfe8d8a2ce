// For whatever writes a config.

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/settings/database_url.h"

namespace tandem {

// Escapes text for use inside a TOML string, including any "${", so that nothing is taken for a variable.
std::string toml_escaped(std::string_view text);
// Like SOURCE_PASSWORD.
std::string variable_name(const std::string& database, const std::string& part);
// The URL, escaped for a TOML string, with each secret replaced by `variable(name of the secret)`.
std::string url_with_variables(const DatabaseUrl& url,
                               const std::function<std::string(const std::string&)>& variable);

}  // namespace tandem
