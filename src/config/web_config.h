#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.h"
#include "model/settings/endpoint.h"

namespace tandem {

struct WebConfig {
  static constexpr std::string_view usual_address = "127.0.0.1:7810";

  // Empty if none is needed.
  const std::string& token() const { return value_or_throw(token_or_error); }
  bool uses_tls() const { return !certificate.empty(); }
  // For people. A wildcard address, such as 0.0.0.0, is shown as localhost.
  std::string url() const;

  HostPort address;
  // A variable that is not set is an error only for a command that serves.
  std::variant<std::string, Error> token_or_error;
  // Paths of PEM files.
  std::string certificate;
  std::string key;
};

// As HostPort::parse(), but ":7810" is every address of the host and "7810" its loopback.
std::optional<HostPort> parse_listen_address(const std::string& text);
// Whether an HTTP header can carry the token.
bool is_fit_token(std::string_view token);

}  // namespace tandem
