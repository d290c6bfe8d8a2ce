#include "publish/json_text.h"

#include <fmt/format.h>
#include <openssl/evp.h>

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

void append_base64(std::string& out, std::string_view bytes) {
  const size_t start = (out += '"').size();
  // The closing quote takes the place of OpenSSL's final NUL.
  out.resize(start + (bytes.size() + 2) / 3 * 4 + 1);
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&out[start]),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  out.back() = '"';
}

void append_number(std::string& out, int64_t number) {
  const fmt::format_int digits(number);
  out.append(digits.data(), digits.size());
}

}  // namespace tandem
