#include "model/settings/endpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/text.h"

namespace tandem {

std::optional<HostPort> HostPort::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto port = parse_integer<uint16_t>(text.substr(colon + 1));
  std::string host = ascii_lower(text.substr(0, colon));
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  const char* letters = is_bracketed ? "0123456789abcdef:." : "0123456789abcdefghijklmnopqrstuvwxyz._-";
  if (port.value_or(0) == 0 || host.empty() || host.find_first_not_of(letters) != std::string::npos)
    return std::nullopt;
  return HostPort{host, *port};
}

std::string HostPort::to_string() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool HostPort::is_loopback() const {
  const std::vector<std::string_view> parts = split(host, '.');
  const auto is_byte = [](std::string_view part) { return parse_integer<uint8_t>(part).has_value(); };
  return host == "localhost" || host == "::1" ||
         (parts.size() == 4 && parts.front() == "127" && std::ranges::all_of(parts, is_byte));
}

bool is_fit_topic_name(std::string_view name) {
  constexpr size_t longest_name = 200;
  return !name.empty() && name.size() <= longest_name && name != "." && name != ".." &&
         ascii_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == std::string::npos;
}

KafkaEndpoint KafkaEndpoint::parse(std::string_view url) {
  if (url.find_first_of("@?") != std::string_view::npos) {
    throw usage_error("a Kafka address takes no user, password or options",
                      R"(give them as kafka = { "sasl.username" = "...", "sasl.password" = "${PASSWORD}" })");
  }
  url.remove_prefix(kafka_scheme.size());
  const size_t slash = std::min(url.find('/'), url.size());
  KafkaEndpoint endpoint{.topic = std::string(url.substr(std::min(slash + 1, url.size())))};
  for (const std::string_view written : split(url.substr(0, slash), ',')) {
    const auto broker = HostPort::parse(trim(written));
    if (!broker)
      throw usage_error("a broker needs a host and a port", "write kafka://broker:9092,other:9092");
    endpoint.brokers.push_back(*broker);
  }
  if (!endpoint.topic.empty() && !is_fit_topic_name(endpoint.topic)) {
    throw usage_error(fmt::format("\"{}\" cannot be the name of a topic", endpoint.topic),
                      "use up to 200 letters, digits, '.', '_' and '-'");
  }
  return endpoint;
}

std::string KafkaEndpoint::to_string() const {
  return fmt::format("{}{}{}{}", kafka_scheme, join(brokers, ",", std::mem_fn(&HostPort::to_string)),
                     topic.empty() ? "" : "/", topic);
}

}  // namespace tandem
