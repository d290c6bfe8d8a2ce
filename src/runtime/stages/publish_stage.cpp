#include "runtime/stages/publish_stage.h"

#include "publish/publisher.h"
#include "runtime/plan/apply_goal.h"
#include "runtime/setup/engines.h"
#include "runtime/setup/stage_rules.h"
#include "runtime/stages/route_stages.h"
#include "runtime/stages/send_view.h"

namespace tandem {
namespace {

std::unique_ptr<EventOutlet> outlet_for(const Setup& setup, const PublishConfig& publish,
                                        const std::stop_token& stop) {
  if (!publish.kafka)
    return make_printing_outlet(setup.files(), setup.stage(publish.name).published_path(),
                                publish.prints_keys, stop);
  return make_kafka_event_outlet(
      {*publish.kafka, publish.format.prefix, publish.name, publish.partitions, publish.timeout}, stop);
}

EventSource source_of_events(const Setup& setup, const std::string& trail) {
  const DatabaseUrl url = setup.source_of(trail);
  const auto distant = setup.read_trail_source(trail);
  return {url.engine, distant ? distant->catalog : url.catalog(), engine_for(url).portability.type_of,
          engine_for(url).events};
}

}  // namespace

void run_publisher(const Setup& setup, const PublishConfig& publish, CaptureLink& link, ProgressBoard& board,
                   Clock& clock, const std::stop_token& stop) {
  await_trail(setup, publish.trail, link, clock, stop);
  const StageFolder folder = setup.stage(publish.name);
  const auto outlet = outlet_for(setup, publish, stop);
  const auto view = make_send_view(setup, publish);
  const PublisherSettings settings{
      .config = publish,
      .source = source_of_events(setup, publish.trail),
      .command_suffix = setup.command_suffix(),
      .goal_digest = [&] { return apply_goal_digest(setup, publish); },
      .rules = [&] { return rule_chain_of(setup, publish); },
      .open_source =
          [&] { return setup.open_source(setup.config().capture(publish.trail), publish.name, stop); },
      .recopy_requests = [&] { return folder.recopy_requests(); },
      .forget_requests = [&](const RecopyRequests& requests) { folder.forget(requests); }};
  publish_trail(settings, setup.trail(publish.trail), *view, *outlet, link, board, clock, stop);
}

void forget_publisher(const Setup& setup, const PublishConfig& publish) {
  const auto outlet = outlet_for(setup, publish, {});
  outlet->open();
  outlet->commit({});
}

}  // namespace tandem
