#include "config/web_config.h"

#include <algorithm>

#include "base/text.h"

namespace tandem {

std::string WebConfig::url() const {
  const bool is_any = address.host == "0.0.0.0" || address.host == "::";
  return fmt::format("{}://{}/", uses_tls() ? "https" : "http",
                     HostPort{is_any ? "localhost" : address.host, address.port}.to_string());
}

std::optional<HostPort> parse_listen_address(const std::string& text) {
  if (parse_integer<uint16_t>(text)) return HostPort::parse("127.0.0.1:" + text);
  return HostPort::parse(text.starts_with(':') ? "0.0.0.0" + text : text);
}

bool is_fit_token(std::string_view token) {
  return !token.empty() &&
         std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; });
}

}  // namespace tandem
