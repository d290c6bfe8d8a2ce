#include "config/parse_routes.h"

#include <fmt/format.h>

#include "base/file_system.h"
#include "base/text.h"

namespace tandem {
namespace {

const std::vector<std::string> socket_keys = {"cert", "key", "ca", "plain_text", "senders", "receiver", "as"};
const std::vector<std::string> kafka_keys = {"kafka", "replicas", "takeover", "partitions"};

void refuse_keys(const Section& section, const std::vector<std::string>& keys, std::string_view purpose) {
  for (const std::string& key : keys)
    section.require(!section.has(key), key, fmt::format("{} is for {}", key, purpose), "remove it");
}

// TOML reads an unquoted security.protocol as a table in a table.
void add_kafka_settings(const Section& table, const std::string& prefix, KafkaEndpoint::Settings& settings) {
  for (const std::string& key : table.keys()) {
    if (table.is_table(key)) {
      add_kafka_settings(*table.child(key, ""), prefix + key + ".", settings);
    } else {
      settings[prefix + key] =
          join(table.literals(key), ",", [](const Literal& literal) { return literal.text; });
    }
  }
}

KafkaEndpoint read_kafka(const Section& section, const std::string& key, bool needs_topic) {
  refuse_keys(section, socket_keys,
              "a connection between two Tandems; Kafka takes its settings in kafka = { ... }");
  const std::string url = section.required_text(key, "kafka://broker:9092/topic");
  section.require(url.starts_with(kafka_scheme), key, key + " is no Kafka address",
                  "write kafka://broker:9092/topic");
  KafkaEndpoint endpoint;
  try {
    endpoint = KafkaEndpoint::parse(url);
  } catch (const Error& error) {
    throw section.error(key, error.what(), error.fix());
  }
  section.require(!needs_topic || !endpoint.topic.empty(), key, "the address names no topic",
                  "write kafka://broker:9092/topic");
  try {
    KafkaEndpoint::Settings settings;
    if (const auto table = section.child("kafka", R"({ "security.protocol" = "SSL" })"))
      add_kafka_settings(*table, "", settings);
    endpoint.settings = settings;
  } catch (const UnsetVariable& error) {
    endpoint.settings = error;
  }
  if (const auto replicas = section.number("replicas", 1, 100))
    endpoint.replicas = static_cast<int>(*replicas);
  return endpoint;
}

Link read_link(const Section& section, const std::string& key, const std::string& folder) {
  Link link;
  link.timeout = section.duration("timeout", 2s).value_or(link.timeout);
  const std::string written = section.required_text(key, "hub.example.com:7809");
  if (key == "from" || (key == "to" && written.starts_with(kafka_scheme))) {
    link.kafka = read_kafka(section, key, true);
    return link;
  }
  refuse_keys(section, kafka_keys, "Kafka");
  const auto address =
      HostPort::parse(written.starts_with(':') && key == "listen" ? "0.0.0.0" + written : written);
  section.require(address.has_value(), key, key + " needs a host and a port",
                  key == "to"
                      ? R"(write "hub.example.com:7809", or "kafka://broker:9092/topic")"
                      : R"(write "0.0.0.0:7809"; for Kafka, write from = "kafka://broker:9092/topic")");
  link.address = *address;
  const bool is_plain = section.flag("plain_text").value_or(false);
  if (!section.has("cert") && !section.has("key") && !section.has("ca")) {
    refuse_keys(section, {"senders", "receiver"}, "TLS, which needs cert, key and ca");
    section.require(is_plain || address->is_loopback(), key,
                    "without TLS, anybody on the way could read and write the changes",
                    "add cert, key and ca, which `tandem certs` makes; or, on a network that you trust, "
                    "plain_text = true");
    return link;
  }
  section.require(!is_plain, "plain_text", "plain_text and certificates do not go together",
                  "remove the one or the others");
  const auto path_of = [&](const std::string& name, const std::string& example) {
    return absolute_path(section.required_text(name, example), folder);
  };
  link.tls = {path_of("cert", "certs/HOST.pem"), path_of("key", "certs/HOST.key"),
              path_of("ca", "certs/ca.pem")};
  return link;
}

}  // namespace

CaptureConfig read_receive(const std::string& name, const Section& section, const std::string& folder,
                           const std::map<std::string, DatabaseConfig>& databases,
                           const std::vector<CaptureConfig>& earlier) {
  section.allow_only({"listen", "from", "cert", "key", "ca", "senders", "plain_text", "kafka", "timeout",
                      "trail_limit", "database", "two_way"});
  section.require(section.has("listen") != section.has("from"), "", "a receive needs either listen or from",
                  R"(write listen = "0.0.0.0:7809", or from = "kafka://broker:9092/topic")");
  ReceiveConfig receive{read_link(section, section.has("from") ? "from" : "listen", folder)};
  for (const std::string& sender : section.texts("senders")) receive.senders.push_back(ascii_lower(sender));
  section.require(!section.has("senders") || !receive.senders.empty(), "senders", "senders is empty",
                  "list the names in their certificates");
  for (const CaptureConfig& other : earlier) {
    const bool shares_address =
        other.receive && !receive.link.kafka && other.receive->link.address == receive.link.address;
    section.require(!shares_address || other.receive->link.tls == receive.link.tls, "listen",
                    fmt::format("{} listens there too, with other certificates", other.name),
                    "give both the same cert, key and ca");
  }
  receive.is_two_way = section.flag("two_way").value_or(false);

  CaptureConfig capture{.name = name,
                        .database = {.name = databases.contains(name) ? name + " (received)" : name},
                        .tags = {"*"}};
  if (section.has("database")) capture.database = section.refer("database", databases, "database");
  receive.reaches_source = section.has("database") && capture.database.has_url;
  if (!receive.reaches_source) {
    capture.database.url_or_error = usage_error(
        fmt::format("this needs a connection to the source of {}, and a route carries none", name),
        fmt::format("add [database.NAME] with the source's url, and database = \"NAME\" in [receive.{}]",
                    name));
  }
  capture.trail_limit_bytes = section.size("trail_limit", 64 * kibibyte).value_or(capture.trail_limit_bytes);
  capture.receive = receive;
  return capture;
}

SendConfig read_send(const std::string& name, const Section& section, const std::string& folder,
                     const CaptureConfig& trail, Routing routing) {
  SendConfig send{name, trail.name, std::move(routing.tables), std::move(routing.rules),
                  read_link(section, "to", folder)};
  send.receiver = ascii_lower(section.text("receiver").value_or(send.link.address.host));
  section.require(!section.has("receiver") || !send.receiver.empty(), "receiver", "receiver is empty",
                  "write the name in its certificate");
  send.received_as = section.text("as").value_or(trail.name);
  section.require(is_fit_stage_name(send.received_as), "as", "as is not the name of a stage",
                  "write the NAME of its [receive.NAME]");
  // A takeover puts the names of all the capture's tables and columns into Kafka.
  const bool hides_names =
      !send.tables.include.empty() || !send.tables.exclude.empty() || !send.rules.maps.empty();
  send.allows_takeover = section.flag("takeover").value_or(send.link.kafka && !trail.receive && !hides_names);
  section.require(!send.allows_takeover || !trail.receive, "takeover", "only a capture can be taken over",
                  "remove takeover");
  return send;
}

PublishConfig read_publish(const std::string& name, const Section& section, const CaptureConfig& trail,
                           Routing routing) {
  PublishConfig publish{name, trail.name, std::move(routing.tables), std::move(routing.rules)};
  const std::string to = section.required_text("to", "kafka://broker:9092");
  section.require(to == "stdout" || to.starts_with(kafka_scheme), "to",
                  "events go to Kafka or to standard output", R"(write "kafka://broker:9092" or "stdout")");
  if (to == "stdout") {
    refuse_keys(section, kafka_keys, "Kafka");
  } else {
    refuse_keys(section, {"keys"}, "standard output");
    publish.kafka = read_kafka(section, "to", false);
    section.require(
        publish.kafka->topic.empty(), "to", "each table gets a topic of its own",
        fmt::format("end the address at the port, and write topic_prefix = \"{}\"", publish.kafka->topic));
  }
  EventFormat& format = publish.format;
  format.prefix = section.text("topic_prefix").value_or(trail.name);
  section.require(is_fit_topic_name(format.prefix), "topic_prefix",
                  "topic_prefix cannot start the name of a topic",
                  "use up to 200 letters, digits, '.', '_' and '-'");
  format.has_schemas = section.flag("schemas").value_or(format.has_schemas);
  format.has_transactions = section.flag("transactions").value_or(format.has_transactions);
  format.has_tombstones = section.flag("tombstones").value_or(format.has_tombstones);
  using Decimals = EventFormat::Decimals;
  format.decimals = section
                        .choice<Decimals>("decimals", {{"precise", Decimals::precise},
                                                       {"string", Decimals::string},
                                                       {"double", Decimals::real}})
                        .value_or(format.decimals);
  publish.takes_snapshot = section.flag("snapshot").value_or(publish.takes_snapshot);
  publish.prints_keys = section.flag("keys").value_or(publish.prints_keys);
  publish.timeout = section.duration("timeout", 2s).value_or(publish.timeout);
  if (const auto partitions = section.number("partitions", 1, 10000))
    publish.partitions = static_cast<int>(*partitions);
  return publish;
}

}  // namespace tandem
