#include "config/config.h"

#include <algorithm>

#include "base/text.h"

namespace tandem {
namespace {

template <typename Stage>
std::vector<std::string> names_of(const std::vector<Stage>& stages) {
  std::vector<std::string> names;
  names.reserve(stages.size());
  for (const Stage& stage : stages) names.push_back(stage.name);
  return names;
}

Error no_such(std::string_view kind, const std::string& name, const std::vector<std::string>& names) {
  const std::string cause = fmt::format("there is no {} named \"{}\"", kind, hide_passwords(name));
  if (names.empty())
    return usage_error(cause, fmt::format("this works only on a config that has [{}.NAME]", kind));
  const auto likely = closest_match(name, names);
  return usage_error(
      cause, likely ? fmt::format("did you mean \"{}\"?", *likely) : "name one of: " + name_some(names));
}

template <typename Stage>
const Stage* stage_named(const std::vector<Stage>& stages, const std::string& name) {
  const auto found = std::ranges::find(stages, name, &Stage::name);
  return found == stages.end() ? nullptr : &*found;
}

template <typename Stage>
const Stage& find_stage(const std::vector<Stage>& stages, std::string_view kind, const std::string& name) {
  if (const Stage* stage = stage_named(stages, name)) return *stage;
  throw no_such(kind, name, names_of(stages));
}

}  // namespace

const CaptureConfig& Config::capture(const std::string& name) const {
  return find_stage(captures, "capture", name);
}

const ApplyConfig& Config::apply(const std::string& name) const { return find_stage(applies, "apply", name); }

const ValidateConfig& Config::validation(const std::string& name) const {
  return find_stage(validations, "validation", name);
}

const ValidateConfig* Config::find_validation(const std::string& name) const {
  return stage_named(validations, name);
}

const SubscriberConfig* Config::find_subscriber(const std::string& name) const {
  return stage_named(subscribers, name);
}

const CaptureConfig* Config::find_capture(const std::string& name) const {
  return stage_named(captures, name);
}

const ApplyConfig* Config::find_apply(const std::string& name) const { return stage_named(applies, name); }

const SendConfig* Config::find_send(const std::string& name) const { return stage_named(sends, name); }

const PublishConfig* Config::find_publisher(const std::string& name) const {
  return stage_named(publishers, name);
}

const SendConfig* Config::find_mirror(const std::string& capture) const {
  const auto found = std::ranges::find_if(
      sends, [&](const SendConfig& send) { return send.trail == capture && send.allows_takeover; });
  return found == sends.end() ? nullptr : &*found;
}

void Config::require_stage(const std::string& name) const {
  const std::vector<std::string> names = stage_names();
  if (std::ranges::count(names, name) == 0) throw no_such("stage", name, names);
}

std::vector<std::string> Config::stage_names() const {
  std::vector<std::string> names = names_of(captures);
  for (const ApplyConfig& stage : applies) names.push_back(stage.name);
  for (const SendConfig& stage : sends) names.push_back(stage.name);
  for (const PublishConfig& stage : publishers) names.push_back(stage.name);
  for (const ValidateConfig& stage : validations) names.push_back(stage.name);
  return names;
}

std::vector<std::string> Config::consumers_of(const std::string& trail) const {
  std::vector<std::string> names;
  for (const ApplyConfig& stage : applies) {
    if (stage.trail == trail) names.push_back(stage.name);
  }
  return names;
}

std::string Config::kind_of(const std::string& stage) const {
  if (const CaptureConfig* source = find_capture(stage)) return source->receive ? "receive" : "capture";
  if (find_send(stage) != nullptr) return "send";
  if (find_publisher(stage) != nullptr) return "publish";
  return find_validation(stage) != nullptr ? "validate" : "apply";
}

std::vector<TrailUse> Config::readers_of(const std::string& trail) const {
  std::vector<TrailUse> readers;
  const auto add = [&](const auto& stages) {
    for (const auto& stage : stages) {
      if (stage.trail == trail) readers.emplace_back(stage);
    }
  };
  add(applies);
  add(sends);
  add(publishers);
  return readers;
}

TrailUse Config::reader(const std::string& name) const {
  if (const SendConfig* send = find_send(name)) return *send;
  if (const PublishConfig* publisher = find_publisher(name)) return *publisher;
  return apply(name);
}

}  // namespace tandem
