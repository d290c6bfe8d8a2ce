// The stages that carry a trail to other hosts and systems.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "config/database_config.h"
#include "model/settings/endpoint.h"
#include "model/settings/event_format.h"
#include "model/settings/rule.h"

namespace tandem {

// The other end of a connection, or else Kafka.
struct Link {
  std::string describe() const { return kafka ? kafka->to_string() : address.to_string(); }

  HostPort address;
  std::optional<TlsFiles> tls;
  std::optional<KafkaEndpoint> kafka;
  // How long the other end may be silent.
  Duration timeout = 20s;
};

struct ReceiveConfig {
  Link link;
  // The names in the certificates of allowed senders. If empty, only the first sender to connect is allowed.
  std::vector<std::string> senders;
  // This host has a URL of the source, for compare and validation.
  bool reaches_source = false;
  // Changes also flow back: what this host captures from the trail's targets is applied to the trail's
  // source.
  bool is_two_way = false;
};

struct SendConfig {
  std::string name;
  std::string trail;
  TableRules tables;
  StageRules rules;
  Link link;
  // The name in the receiver's certificate, and the receiver's name for the trail.
  std::string receiver;
  std::string received_as;
  // The source keeps whatever Kafka does not have yet, so that a standby can take over.
  bool allows_takeover = false;
};

struct PublishConfig {
  std::string name;
  std::string trail;
  TableRules tables;
  StageRules rules;
  // Unset for standard output.
  std::optional<KafkaEndpoint> kafka;
  Duration timeout = 20s;
  EventFormat format;
  bool takes_snapshot = true;
  // On standard output, each line has the topic and the key too.
  bool prints_keys = false;
  std::optional<int> partitions;
};

}  // namespace tandem
