#include "rules/change_follower.h"

namespace tandem {

void ChangeFollower::learn(const SchemaChange& change) {
  for (const auto& [before, after] : change.alterations) {
    if (before && after && after->kind == ObjectKind::table && selects(before->table, before->aliases) &&
        !selects(after->table, after->aliases)) {
      rules_.remember(after->table, before->table, before->aliases);
    }
  }
  rules_.learn(change);
  bound_.clear();
}

BoundRules* ChangeFollower::rules_for(const Change& change, Position position) {
  if (const auto known = bound_.find(&change.table()); known != bound_.end()) return known->second.get();
  const TableAliases aliases =
      change.is_note() ? TableAliases() : find_aliases_(change.table().name, position);
  std::unique_ptr<BoundRules> rules;
  if (change.is_note() || selects(change.table().name, aliases)) {
    rules = std::make_unique<BoundRules>(rules_, *change.schema, aliases, BoundRules::Naming::renames);
  }
  return (bound_[&change.table()] = std::move(rules)).get();
}

}  // namespace tandem
