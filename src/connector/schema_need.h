#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tandem {

// What a schema needs of the server that it is created on. Each is a text, since it may travel between hosts:
// a role's name, or one of these prefixes and a name.
using SchemaNeeds = std::vector<std::string>;

// The role that owns an object, or that a MySQL trigger, routine or view runs as.
constexpr std::string_view owner_need = "owner\t";
// A role that owns a table in the schema public. Tandem does not create that schema.
constexpr std::string_view public_owner_need = "owner in public\t";
constexpr std::string_view extension_need = "extension\t";
// A MySQL trigger or function.
constexpr std::string_view program_need = "program\t";

// The names that have `prefix`. An empty prefix gives the plain role names.
inline std::vector<std::string> needs_of(const SchemaNeeds& needs, std::string_view prefix) {
  std::vector<std::string> names;
  for (const std::string& need : needs) {
    if (prefix.empty() ? need.find('\t') == std::string::npos : need.starts_with(prefix))
      names.push_back(need.substr(prefix.size()));
  }
  return names;
}

}  // namespace tandem
