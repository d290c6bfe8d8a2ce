#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tandem {

// Where alerts are posted. Only `origin` may be shown: paths and headers often hold tokens.
struct Webhook {
  // Scheme, host and port.
  std::string origin;
  std::string path;
  std::string user;
  std::string password;
  std::map<std::string, std::string> headers;

  // Errors never repeat the text.
  static Webhook parse(std::string_view url);
};

}  // namespace tandem
