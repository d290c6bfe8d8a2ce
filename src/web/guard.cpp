#include "web/guard.h"

#include <openssl/crypto.h>

#include "base/text.h"
#include "model/settings/endpoint.h"

namespace tandem {

// Against DNS rebinding: a web page that points its own name at 127.0.0.1 still sends that name as Host.
std::optional<Answer> Guard::check_host(const HeaderOf& header) const {
  const std::string host = header("Host");
  const bool has_port = host.find(':') != std::string::npos && !host.ends_with(']');
  const auto address = HostPort::parse(has_port ? host : host + ":80");
  if (!token_.empty() || (address && address->is_loopback())) return std::nullopt;
  return Answer::of_error(
      403, "without a token in its config, Tandem answers only as localhost, 127.0.0.1 or [::1]",
      "use one of those, or add a token to [web]");
}

std::optional<Answer> Guard::check_caller(const HeaderOf& header) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string token = token_.empty() ? stored_() : token_;
  const std::string given = header("Authorization");
  if (!token.empty() && given.size() == scheme.size() + token.size() &&
      ascii_lower(given).starts_with(scheme) &&
      CRYPTO_memcmp(given.data() + scheme.size(), token.data(), token.size()) == 0) {
    return std::nullopt;
  }
  return Answer::of_error(401, given.empty() ? "this needs the token" : "the token is wrong",
                          fmt::format("send {} in the header Authorization: Bearer TOKEN",
                                      token_.empty() ? "what the file web-token in the state folder holds"
                                                     : "the token of [web]"));
}

// Requiring JSON stops cross-site requests: a form cannot send it, and a script needs a CORS preflight.
// Chunked and compressed bodies are refused since the server library does not limit their size.
std::optional<Answer> Guard::check_body(const HeaderOf& header) {
  const std::string type = ascii_lower(header("Content-Type"));
  if (trim(std::string_view(type).substr(0, type.find(';'))) != "application/json" ||
      !header("Content-Encoding").empty()) {
    return Answer::of_error(415, "the body must be JSON, and not compressed",
                            "send Content-Type: application/json");
  }
  const auto length = parse_integer<uint64_t>(header("Content-Length"));
  if (!length || !header("Transfer-Encoding").empty()) {
    return Answer::of_error(411, "the body must have its length stated", "send Content-Length");
  }
  if (*length <= largest_body_bytes) return std::nullopt;
  return Answer::of_error(413, fmt::format("a body may have up to {}", format_size(largest_body_bytes)));
}

}  // namespace tandem
