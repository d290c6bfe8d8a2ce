#include <stop_token>

#include "runtime/setup/supervisor.h"
#include "runtime/setup/takeover.h"
#include "runtime/stages/route_stages.h"
#include "runtime/stages/send_view.h"
#include "runtime/stages/sent_source.h"
#include "runtime/stages/source_server.h"
#include "runtime/status/overview.h"
#include "transport/kafka_outlet.h"
#include "transport/sender.h"
#include "transport/socket_outlet.h"

namespace tandem {
namespace {

std::unique_ptr<Outlet> outlet_of(const Setup& setup, const SendConfig& send, CaptureLink& link,
                                  const std::stop_token& stop) {
  const Link& to = send.link;
  if (!to.kafka)
    return make_socket_outlet({to.address, to.tls, send.receiver, send.received_as, to.timeout}, stop);
  TopicWriter writer{send.name, setup.stage(send.name).id(), to.timeout};
  if (send.allows_takeover) writer.standby_files = watch_standby_files(setup, send);
  writer.give_way = [&link] {
    link.set_superseded(true);
    throw Standby();
  };
  return make_kafka_outlet(*to.kafka, std::move(writer), stop);
}

}  // namespace

void await_trail(const Setup& setup, const std::string& trail, CaptureLink& link, Clock& clock,
                 const std::stop_token& stop) {
  for (uint64_t seen = link.wakeups.count(); link.is_starting() || !setup.trail(trail).manifest_digest();
       seen = link.wakeups.count()) {
    if (read_status(setup, trail).state == StageState::standby) throw Standby();
    clock.wait(link.wakeups, seen, 100ms, stop);
  }
}

void run_send(const Setup& setup, const SendConfig& send, CaptureLink& link, ProgressBoard& board,
              Clock& clock, const std::stop_token& stop) {
  await_trail(setup, send.trail, link, clock, stop);
  const std::unique_ptr<TrailView> view = make_send_view(setup, send);
  const std::unique_ptr<Outlet> outlet = outlet_of(setup, send, link, stop);
  std::optional<SourceServer> server;
  SendSettings settings{send.name, source_as_sent(setup, send)};
  settings.complete_at_us = [&]() -> int64_t {
    const int64_t now_us = clock.wall_time_us();
    const std::optional<double> lag = read_capture_status(setup, send.trail, clock).lag_seconds;
    return lag ? now_us - static_cast<int64_t>(*lag * 1e6) : 0;
  };
  settings.on_open = [&] { server.emplace(setup, send, *outlet, link); };
  Interval look_at_source(clock, 1s);
  settings.on_progress = [&](Position read, Position durable) {
    if (look_at_source.due() && source_as_sent(setup, send) != settings.source) {
      throw transient_error("there is news of the trail's source for the far end");
    }
    server->set_read(read);
    if (send.allows_takeover) link.set_mirrored(durable);
  };
  send_trail(setup.trail(send.trail), *view, *outlet, settings, link.wakeups, board, clock, stop);
}

}  // namespace tandem
