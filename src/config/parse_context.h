#pragma once

#include "config/section.h"
#include "model/settings/rule.h"

namespace tandem {

// Reads [variables] and [lookup]. Relative paths start from `folder`.
RuleContext read_rule_context(const Section& root, const std::string& folder);

}  // namespace tandem
