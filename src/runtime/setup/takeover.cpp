// A takeover has a fixed order: take the capture's lock in the database, fence the topic's writer, and only
// then read where the topic ends. Otherwise the old host could still extend the topic, and acknowledge to the
// source a later position than the one that this host resumes from.

#include "runtime/setup/takeover.h"

#include <map>
#include <utility>

#include "base/log.h"
#include "capture/table_selection.h"
#include "trail/sealed.h"
#include "transport/kafka_outlet.h"

namespace tandem {
namespace {

constexpr Duration running_capture_timeout = 3s;

std::map<std::string, std::string> standby_file_paths(const Setup& setup, const SendConfig& mirror) {
  const StageFolder send = setup.stage(mirror.name);
  return {{"capture renames", setup.stage(mirror.trail).renames_path()},
          {"manifest", setup.trail(mirror.trail).manifest_path()},
          {"send renames", send.renames_path()},
          {"view", send.view_path()}};
}

// If this host's capture ran on without its send, the source may have discarded log that Kafka never got. The
// local trail is then the only copy of those changes.
bool must_keep_own_trail(const Trail& trail, Source& source, const Checkpoint& in_kafka) {
  try {
    source.log().verify(in_kafka);
    return false;
  } catch (const Error& error) {
    if (!error.is_lasting() || !trail.exists() || trail.head().position < in_kafka.position) throw;
    source.log().verify(trail.last_checkpoint());
    return true;
  }
}

void restore_trail(const Setup& setup, const SendConfig& mirror, const TopicState& state,
                   const Checkpoint& reached) {
  if (!state.standby_files.contains("manifest")) {
    throw operator_error(
        fmt::format("the topic {} was written with takeover = false", mirror.link.kafka->topic),
        "run the host that wrote it with takeover = true first");
  }
  const Trail trail = setup.trail(mirror.trail);
  trail.remove();
  trail.create(state.source.origin, reached, state.source.trail_id);
  for (const auto& [name, path] : standby_file_paths(setup, mirror)) {
    if (!state.standby_files.contains(name)) {
      setup.files().remove(path);
    } else {
      setup.files().replace_file(path, state.standby_files.at(name));
    }
  }
}

}  // namespace

std::optional<std::string> shared_stage_id(const Setup& setup, const std::string& stage,
                                           const std::stop_token& stop) {
  const Config& config = setup.config();
  if (const SendConfig* mirror = config.find_mirror(stage)) {
    TrailTopic topic(*mirror->link.kafka, mirror->link.timeout, stop);
    const TopicState state = topic.read_state();
    const std::string id =
        setup.stage(stage).id_from(fmt::format("{} {}", topic.identity(), state.generation));
    // A stored id with another stage's name belongs to another capture. The send reports that.
    const std::string& stored = state.source.capture_id;
    return stored.size() == id.size() && stored.starts_with(id.substr(0, stage.size() + 1)) ? stored : id;
  }
  const ApplyConfig* apply = config.find_apply(stage);
  const std::optional<ReceiveConfig> receive =
      apply == nullptr ? std::nullopt : config.capture(apply->trail).receive;
  if (!receive || !receive->link.kafka) return std::nullopt;
  return setup.stage(stage).id_from(TrailTopic(*receive->link.kafka, receive->link.timeout, stop).identity());
}

void take_over_capture(const Setup& setup, const SendConfig& mirror, Source& source, bool must_ask,
                       const std::stop_token& stop) {
  const Trail trail = setup.trail(mirror.trail);
  const KafkaEndpoint& endpoint = *mirror.link.kafka;
  const std::string own_id = setup.stage(mirror.name).identity().value_or(StageIdentity()).id;
  const bool may_go_on = trail.manifest_digest() && !must_ask;
  TopicState state;
  try {
    state =
        TrailTopic(endpoint, may_go_on ? running_capture_timeout : mirror.link.timeout, stop).read_state();
  } catch (const Error& error) {
    if (!may_go_on) throw;
    return log::debug("going on without asking Kafka: {}", error.what());
  }
  if (state.writer.empty() || (state.writer == own_id && trail.manifest_digest())) return;
  require_own_topic(state, setup.stage(mirror.trail).id(), endpoint);
  if (own_id.empty())
    throw usage_error(fmt::format("the capture cannot take over without {}", mirror.name), "run both stages");

  TrailTopic topic(endpoint, mirror.link.timeout, stop);
  topic.fence();
  state = topic.read_state();
  if (state.writer.empty()) return;
  state.reached = topic.last_checkpoint(state.generation).value_or(state.reached);
  require_same_origin(source, state.source.origin, setup.capture_setup(setup.config().capture(mirror.trail)));
  if (!must_keep_own_trail(trail, source, state.reached)) restore_trail(setup, mirror, state, state.reached);
  state.writer = own_id;
  topic.write_state(state);
  topic.commit();
  log::info("taking over from position {}, which {} has reached", state.reached.position.to_string(),
            endpoint.topic);
}

std::function<std::optional<StandbyFiles>()> watch_standby_files(const Setup& setup,
                                                                 const SendConfig& mirror) {
  return [&setup, paths = standby_file_paths(setup, mirror),
          last_signs = std::string()]() mutable -> std::optional<StandbyFiles> {
    // The manifest and the view are large, but start with a checksum, so their first bytes reveal a change.
    std::string signs;
    for (const auto& [name, path] : paths) {
      const auto file = setup.files().open_to_read(path);
      put_string(signs, !file ? "" : file->read(0, name.ends_with("renames") ? file->size() : seal_bytes));
    }
    if (std::exchange(last_signs, signs) == signs) return std::nullopt;
    StandbyFiles standby_files;
    for (const auto& [name, path] : paths) {
      if (auto contents = setup.files().read_file(path)) standby_files[name] = std::move(*contents);
    }
    return standby_files;
  };
}

std::map<std::string, std::string> renames_in_kafka(const SendConfig& mirror, const std::stop_token& stop) {
  try {
    StandbyFiles kept =
        TrailTopic(*mirror.link.kafka, std::min(mirror.link.timeout, running_capture_timeout), stop)
            .read_state()
            .standby_files;
    return {{mirror.trail, kept["capture renames"]}, {mirror.name, kept["send renames"]}};
  } catch (const Error& error) {
    log::debug("{}", error.what());
    return {};
  }
}

void give_up_topic(const SendConfig& send, const std::string& capture_id) {
  TrailTopic topic(*send.link.kafka, send.link.timeout, {});
  if (topic.read_state().source.capture_id != capture_id) return;
  topic.fence();
  const TopicState state = topic.read_state();
  TopicState given_up{state.serial, state.generation + 1};
  topic.write_state(given_up);
  topic.commit();
}

}  // namespace tandem
