#include "runtime/preflight/link_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "config/topology.h"
#include "kafka/consumer.h"
#include "transport/tls.h"

namespace tandem {
namespace {

constexpr int days_of_warning = 30;
constexpr Duration broker_timeout = 5s;

void check_kafka(const Setup& setup, const std::string& stage, const KafkaEndpoint& endpoint,
                 Diagnostics& diagnostics, const std::stop_token& stop) {
  KafkaClient::check_settings(endpoint);
  if (!value_or_throw(endpoint.settings).contains("security.protocol") &&
      !std::ranges::all_of(endpoint.brokers, &HostPort::is_loopback)) {
    diagnostics.notice("the changes travel to and from Kafka as plain text",
                       R"(add kafka = { "security.protocol" = "SSL" })");
  }
  // A running stage has reached its brokers, or else its status says so.
  if (!setup.stage(stage).is_running())
    KafkaConsumer(endpoint, endpoint.topic, broker_timeout).cluster_id(stop);
}

void check_link(const Setup& setup, const std::string& stage, const Link& link, Diagnostics& diagnostics,
                const std::stop_token& stop) {
  if (link.kafka) return check_kafka(setup, stage, *link.kafka, diagnostics, stop);
  if (!link.tls) {
    if (!link.address.is_loopback())
      diagnostics.notice("the changes travel as plain text, and the other end is not checked");
    return;
  }
  const int days = TlsContext(*link.tls).days_left();
  const std::string fix = "renew it with `tandem certs NAME --renew`";
  if (days < 0) {
    diagnostics.problem(link.tls->certificate + " has expired", fix);
  } else if (days < days_of_warning) {
    diagnostics.notice(fmt::format("{} expires in {}", link.tls->certificate,
                                   days == 0 ? "less than a day" : counted(days, "day")),
                       fix);
  }
}

}  // namespace

void check_receive(const Setup& setup, const CaptureConfig& capture, Diagnostics& diagnostics,
                   const std::stop_token& stop) {
  const ReceiveConfig& receive = *capture.receive;
  if (receive.link.tls && receive.senders.empty()) {
    const std::string first = setup.stage(capture.name).read_first_sender();
    diagnostics.notice(
        first.empty()
            ? "no sender is named, so the first with a certificate from the authority becomes the only one"
            : fmt::format("only {} may send, since it was the first", first),
        R"(write senders = ["NAME"])");
  }
  check_link(setup, capture.name, receive.link, diagnostics, stop);
}

void check_send(const Setup& setup, const SendConfig& send, Diagnostics& diagnostics,
                const std::stop_token& stop) {
  if (send.link.kafka && !setup.stage(send.name).identity()) {
    diagnostics.will_install(
        fmt::format("the topics {0}, {0}.state, {0}.requests and {0}.answers, unless they are there",
                    send.link.kafka->topic));
  }
  check_link(setup, send.name, send.link, diagnostics, stop);
}

void check_publisher(const Setup& setup, const PublishConfig& publish, Diagnostics& diagnostics,
                     const std::stop_token& stop) {
  if (!publish.kafka) return;
  if (!setup.stage(publish.name).identity()) {
    diagnostics.will_install(fmt::format(
        "a topic for each table, and {}.tandem-positions, unless they are there", publish.format.prefix));
  }
  check_kafka(setup, publish.name, *publish.kafka, diagnostics, stop);
}

void check_distant_source(const Setup& setup, const ApplyConfig& apply, Diagnostics& diagnostics) {
  const CaptureConfig& capture = setup.config().capture(apply.trail);
  const ReceiveConfig& receive = *capture.receive;
  if (!receive.reaches_source) {
    diagnostics.notice(
        "compare, cutover and validation need a connection to the source, which this host lacks",
        fmt::format("add [database.NAME] with its url, and database = \"NAME\" in [receive.{}]",
                    capture.name));
  }
  const std::optional<TrailSource> source = setup.read_trail_source(capture.name);
  if (!source) return;
  if (receive.is_two_way && source->database == apply.database.name) {
    throw usage_error(
        fmt::format("both hosts call their database \"{}\", so conflicts could not be decided alike",
                    source->database),
        "rename one");
  }
  const Topology topology(setup.config());
  for (const CaptureConfig& local : setup.config().captures) {
    const bool comes_back = !local.receive && topology.joins(apply.database.name, local.database.name) &&
                            std::ranges::count(source->fed_by, setup.stage(local.name).id()) > 0;
    if (!comes_back || receive.is_two_way) continue;
    throw usage_error(
        fmt::format("what {} captures here is applied to the source of {}", local.name, capture.name),
        fmt::format("add two_way = true to [receive.{}], and to the receive on the other host",
                    capture.name));
  }
}

}  // namespace tandem
