#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "runtime/setup/setup.h"
#include "runtime/setup/stage_status.h"

namespace tandem {

// A problem that an alert reports for as long as it lasts.
struct AlertCondition {
  std::string key() const {
    return nlohmann::json{name_of(event), stage, subject}.dump(-1, ' ', false,
                                                               nlohmann::json::error_handler_t::replace);
  }

  AlertEvent event = AlertEvent::finding;
  std::string stage;
  // A table or a limit, where a stage can have several.
  std::string subject;
  // Empty if it is unknown whether the condition holds. An open alert then stays open.
  std::string text;
  nlohmann::ordered_json details = nlohmann::ordered_json::object();
  // The condition is reported only once it has lasted this long.
  Duration delay{0};
};

// `repairs` counts the repairs already reported, by condition key, and is updated.
std::vector<AlertCondition> find_conditions(const Setup& setup, const AlertConfig& alert,
                                            const std::vector<StageStatus>& stages,
                                            std::map<std::string, uint64_t>& repairs);

}  // namespace tandem
