#pragma once

#include "config/config.h"
#include "config/section.h"
#include "model/settings/rule.h"

namespace tandem {

enum class RoutedStage { capture, apply, send, publish, subscriber };

// Reads `tables`, `include`, `exclude`, `map` and `handler`. Relative paths start from `folder`.
Routing read_routing(const Section& stage, RoutedStage kind, std::shared_ptr<const RuleContext> context,
                     const std::string& folder);

}  // namespace tandem
