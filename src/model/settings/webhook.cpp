#include "model/settings/webhook.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "model/settings/database_url.h"

namespace tandem {

Webhook Webhook::parse(std::string_view url) {
  const auto invalid = [] {
    return usage_error("the webhook is not an HTTP address", "write https://host/path, with no spaces");
  };
  const size_t scheme_end = url.find("://");
  const std::string scheme = ascii_lower(url.substr(0, scheme_end));
  const auto is_blank = [](char letter) { return static_cast<uint8_t>(letter) <= ' '; };
  if (scheme_end == std::string_view::npos || (scheme != "http" && scheme != "https") ||
      std::ranges::any_of(url, is_blank)) {
    throw invalid();
  }
  url = url.substr(0, url.find('#')).substr(scheme_end + 3);
  std::string_view host = url.substr(0, url.find_first_of("/?"));
  Webhook webhook{.path = std::string(url.substr(host.size()))};
  if (!webhook.path.starts_with('/')) webhook.path.insert(0, "/");
  if (const size_t at = host.rfind('@'); at != std::string_view::npos) {
    const size_t colon = std::min(host.find(':'), at);
    webhook.user = percent_decode(host.substr(0, colon));
    webhook.password = percent_decode(host.substr(0, at).substr(std::min(colon + 1, at)));
    host.remove_prefix(at + 1);
  }
  const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  if (host.empty() || colon == 0 ||
      (colon != std::string_view::npos && !parse_integer<uint16_t>(host.substr(colon + 1)))) {
    throw invalid();
  }
  webhook.origin = scheme + "://" + std::string(host);
  return webhook;
}

}  // namespace tandem
