#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"

namespace tandem {

struct HostPort {
  // From "host:port" or "[::1]:port".
  static std::optional<HostPort> parse(std::string_view text);
  std::string to_string() const;
  // Decided from the text alone, without DNS: the only name that counts is localhost.
  bool is_loopback() const;
  friend bool operator==(const HostPort&, const HostPort&) = default;

  std::string host;
  uint16_t port = 0;
};

// Paths of PEM files.
struct TlsFiles {
  friend bool operator==(const TlsFiles&, const TlsFiles&) = default;

  std::string certificate;
  std::string key;
  std::string authority;
};

struct KafkaEndpoint {
  using Settings = std::map<std::string, std::string>;

  // From "kafka://host:port,host:port/topic". Throws a usage error.
  static KafkaEndpoint parse(std::string_view url);
  std::string to_string() const;

  std::vector<HostPort> brokers;
  // May be empty.
  std::string topic;
  // For librdkafka. They may hold secrets, and a variable that is not set is an error only for a command that
  // connects.
  std::variant<Settings, Error> settings;
  // Of the topics that Tandem creates. Unset: 3, or as many as there are brokers.
  std::optional<int> replicas;
};

constexpr std::string_view kafka_scheme = "kafka://";
// The length limit leaves room for the suffixes that Tandem adds.
bool is_fit_topic_name(std::string_view name);

}  // namespace tandem
