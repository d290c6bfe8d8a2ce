#include "runtime/conflict_rules.h"

#include "config/topology.h"
#include "runtime/setup.h"

namespace tandem {

ConflictRules::ConflictRules(const Config& config, const ApplyConfig& apply)
    : filter_(filter_for(apply.tables)), is_in_loop_(Topology(config).is_in_loop(apply)) {
  for (const ConflictRule& rule : apply.conflicts) rules_.emplace_back(TablePattern(rule.table), rule);
}

std::vector<ConflictRule> ConflictRules::of(const TableAliases& table) const {
  std::vector<ConflictRule> matching;
  for (const auto& [pattern, rule] : rules_) {
    if (pattern.matches(table) && filter_.selects(table)) matching.push_back(rule);
  }
  return matching;
}

LoggingPlan logging_plan(const Config& config, const CaptureConfig& capture) {
  std::vector<ConflictRules> of_applies;
  for (const std::string& name : config.consumers_of(capture.name)) {
    of_applies.emplace_back(config, config.apply(name));
  }
  return {capture.logging, [of_applies](const TableAliases& table) {
            ConflictNeeds needs;
            for (const ConflictRules& rules : of_applies) {
              needs.key = needs.key || !rules.of(table).empty();
              needs.versions = needs.versions || rules.need_versions(table);
            }
            return needs;
          }};
}

}  // namespace tandem
