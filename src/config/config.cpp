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
  const auto likely = closest_match(name, names);
  return usage_error(
      fmt::format("there is no {} named \"{}\"", kind, hide_passwords(name)),
      likely ? fmt::format("did you mean \"{}\"?", *likely) : "name one of: " + name_some(names));
}

template <typename Stage>
const Stage& find_stage(const std::vector<Stage>& stages, std::string_view kind, const std::string& name) {
  for (const Stage& stage : stages) {
    if (stage.name == name) return stage;
  }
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
  const auto found = std::ranges::find(validations, name, &ValidateConfig::name);
  return found == validations.end() ? nullptr : &*found;
}

const SubscriberConfig* Config::find_subscriber(const std::string& name) const {
  const auto found = std::ranges::find(subscribers, name, &SubscriberConfig::name);
  return found == subscribers.end() ? nullptr : &*found;
}

void Config::require_stage(const std::string& name) const {
  const std::vector<std::string> names = stage_names();
  if (std::ranges::count(names, name) == 0) throw no_such("stage", name, names);
}

std::vector<std::string> Config::stage_names() const {
  std::vector<std::string> names = names_of(captures);
  for (const ApplyConfig& stage : applies) names.push_back(stage.name);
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

}  // namespace tandem
