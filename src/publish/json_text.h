#pragma once

#include <string>
#include <string_view>

namespace tandem {

// `text` must be UTF-8.
void append_json_string(std::string& out, std::string_view text);
// In quotes.
void append_base64_string(std::string& out, std::string_view bytes);
void append_number(std::string& out, int64_t number);

inline std::string json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

}  // namespace tandem
