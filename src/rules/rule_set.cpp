#include "rules/rule_set.h"

#include <fmt/format.h>

#include <algorithm>

namespace tandem {
namespace {

TableName name_in(const std::string& qualified) {
  const size_t dot = qualified.find('.');
  return {qualified.substr(0, dot), qualified.substr(dot + 1)};
}

}  // namespace

RuleSet::RuleSet(const StageRules& rules, RuleSite site, Renames renames)
    : rules_(std::make_shared<const CompiledRules>(rules, std::move(site))), renames_(std::move(renames)) {
  const auto only_chooses = [](const Rule& rule) { return rule.tests_only_table() && rule.queue.empty(); };
  is_plain_ = rules.maps.empty() && rules.handlers.empty() && rules_->exclude.empty() &&
              std::ranges::all_of(rules.include, only_chooses);
}

TablePlan RuleSet::plan_for(const TableName& table, const TableAliases& aliases) const {
  const auto earlier = renames_.tables.find(table);
  return {rules_, table, aliases, earlier == renames_.tables.end() ? Renames::Table() : earlier->second};
}

TableAliases RuleSet::aliases_after(const TableName& table, const TableAliases& aliases) const {
  if (!has_maps()) return aliases;
  TableAliases after = plain_aliases(name_of(table, aliases));
  for (size_t at = plain_aliases(table).qualified.size(); at < aliases.qualified.size(); ++at) {
    const TableName ancestor = name_in(aliases.qualified[at]);
    TableAliases its_own = plain_aliases(ancestor);
    its_own.qualified.assign(aliases.qualified.begin() + static_cast<ptrdiff_t>(at), aliases.qualified.end());
    const TableAliases mapped = plain_aliases(name_of(ancestor, its_own));
    if (std::ranges::count(after.qualified, mapped.qualified.front()) > 0) continue;
    after.qualified.push_back(mapped.qualified.front());
    std::ranges::copy(mapped.bare, std::back_inserter(after.bare));
  }
  return after;
}

// An include rule filters schema changes only if it names some: operation = "insert" lets them all pass.
SchemaChange RuleSet::withhold(SchemaChange& change, const Provenance& provenance) const {
  SchemaChange withheld{.own_provenance = change.own_provenance, .stays_local = true};
  if (is_plain_) return withheld;
  const std::string origin = rules_->origin_of(provenance);
  const SchemaChange whole = change;
  std::erase_if(change.alterations, [&](const Alteration& alteration) {
    const auto is_about_it = [&](const CompiledRule& rule) {
      return rule.names_ddl() && rule.covers(alteration);
    };
    const auto matches = [&](const CompiledRule& rule) {
      return rule.matches(alteration, whole) && rule.has_provenance(provenance.tag, origin);
    };
    const bool is_withheld =
        std::ranges::any_of(rules_->exclude, matches) ||
        (std::ranges::any_of(rules_->include, is_about_it) && std::ranges::none_of(rules_->include, matches));
    if (is_withheld) withheld.alterations.push_back(alteration);
    return is_withheld;
  });
  return withheld;
}

void RuleSet::remember_if_ruled(const TableName& table, const TableName& was, const TableAliases& aliases) {
  const TablePlan plan = plan_for(was, aliases);
  if (plan.has_rules() || !plan.handlers().empty()) remember(table, was, aliases);
}

void RuleSet::remember(const TableName& table, const TableName& was, const TableAliases& aliases) {
  Renames::Table earlier = renames_.tables.contains(was) ? renames_.tables.at(was) : Renames::Table();
  Renames::Table& known = renames_.tables[table];
  known.qualified.insert(aliases.qualified.begin(), aliases.qualified.end());
  known.bare.insert(aliases.bare.begin(), aliases.bare.end());
  known.qualified.merge(earlier.qualified);
  known.bare.merge(earlier.bare);
  known.held_back.merge(earlier.held_back);
  for (auto& [column, names] : earlier.columns) known.columns[column].merge(names);
}

bool RuleSet::learn(const TableName& table, const TableAliases& aliases) {
  if (is_plain_ || aliases == plain_aliases(table)) return false;
  const auto known = renames_.tables.find(table);
  const Renames::Table before = known == renames_.tables.end() ? Renames::Table() : known->second;
  remember_if_ruled(table, table, aliases);
  return renames_.tables.contains(table) && renames_.tables.at(table) != before;
}

bool RuleSet::learn(const SchemaChange& change) {
  if (is_plain_) return false;
  const RuleSet before = *this;
  for (const Alteration& alteration : change.alterations) {
    const Definition& was = alteration.earliest();
    const Definition& now = alteration.latest();
    if (now.kind == ObjectKind::table && was.aliases != now.aliases) {
      remember_if_ruled(now.table, was.table, was.aliases);
    }
    if (now.kind == ObjectKind::table) learn(now.table, now.aliases);
    for (const auto& [old_name, name] : alteration.renamed_columns()) {
      const TablePlan plan = before.plan_for(was.table, was.aliases);
      // In a rebuilt table, any new column may be any dropped one, so only `drop`, `keep` and `set` carry
      // over.
      const TablePlan::ColumnPlan fate = plan.mapping_of(old_name);
      if (!plan.is_about(old_name) || (alteration.is_rebuild() && fate.name && fate.setting == nullptr)) {
        continue;
      }
      Renames::Table& known = renames_.tables[now.table];
      for (const std::string& earlier : plan.names_of(old_name)) {
        if (earlier != name) known.columns[name].insert(earlier);
      }
      if (!fate.name && plan.mapping_of(name).name) known.held_back.insert(name);
    }
  }
  return renames_ != before.renames_;
}

}  // namespace tandem
