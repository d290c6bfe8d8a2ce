#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "runtime/setup/setup.h"
#include "runtime/setup/stage_status.h"

namespace tandem {

// Something that an alert tells of for as long as it lasts.
struct AlertCondition {
  std::string key() const {
    return nlohmann::json{name_of(event), stage, subject}.dump(-1, ' ', false,
                                                               nlohmann::json::error_handler_t::replace);
  }

  AlertEvent event = AlertEvent::finding;
  std::string stage;
  // A table or a limit, where a stage can have several.
  std::string subject;
  // Empty if it cannot be told now whether the condition holds.
  std::string text;
  nlohmann::ordered_json details = nlohmann::ordered_json::object();
  // It counts once it has lasted this long.
  Duration delay{0};
};

// `repairs` holds, by key, how many repairs have been told of. It is brought up to date.
std::vector<AlertCondition> find_conditions(const Setup& setup, const AlertConfig& alert,
                                            const std::vector<StageStatus>& stages,
                                            std::map<std::string, uint64_t>& repairs);

}  // namespace tandem
