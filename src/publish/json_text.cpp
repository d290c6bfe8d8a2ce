#include "publish/json_text.h"
#include "base/bytes.h"

#include <fmt/format.h>

#include <algorithm>

namespace tandem {

void append_json_string(std::string& out, std::string_view text) {
  const auto needs_escape = [](char letter) {
    return static_cast<uint8_t>(letter) < 0x20 || letter == '"' || letter == '\\';
  };
  out += '"';
  for (auto special = std::ranges::find_if(text, needs_escape); special != text.end();
       special = std::ranges::find_if(text, needs_escape)) {
    out.append(text.begin(), special);
    switch (*special) {
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      case '"':
      case '\\': (out += '\\') += *special; break;
      default: out += fmt::format("\\u{:04X}", static_cast<int>(*special));
    }
    text = {special + 1, text.end()};
  }
  out.append(text) += '"';
}

void append_base64_string(std::string& out, std::string_view bytes) {
  append_base64(out += '"', bytes);
  out += '"';
}

void append_number(std::string& out, int64_t number) {
  const fmt::format_int digits(number);
  out.append(digits.data(), digits.size());
}

}  // namespace tandem
