#pragma once

#include <string>
#include <string_view>

namespace tandem {

// A database's JSON may hold SQL's own types, such as a date or a decimal, which its text does not show. This
// marker goes before each such value. It is white space to every other JSON reader. Trails store it.
constexpr std::string_view sql_type_mark = "\r\t\r";

inline std::string without_type_marks(std::string_view json) {
  std::string plain;
  for (size_t at = 0; (at = json.find(sql_type_mark)) != std::string_view::npos;) {
    plain += json.substr(0, at);
    json.remove_prefix(at + sql_type_mark.size());
  }
  return plain.append(json);
}

}  // namespace tandem
