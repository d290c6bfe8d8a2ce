#include "schema/ddl_mapping.h"

#include <algorithm>

namespace tandem {
namespace {

void find_merged_tables(const std::vector<Alteration>& alterations, const StoredCopies& copies,
                        DefinitionMapper& mapper) {
  std::map<TableName, TableName> before;
  for (const auto* stored : {&copies.staged, &copies.direct}) {
    for (const auto& [name, copy] : *stored) before[name] = copy.target();
  }
  std::map<TableName, TableName> after = before;
  for (const Alteration& alteration : alterations) {
    if (alteration.kind() == ObjectKind::table && alteration.before) after.erase(alteration.earliest().table);
  }
  for (const auto& [old_table, table] : alterations) {
    if (table && table->kind == ObjectKind::table && table->has_logged_rows) {
      after[table->table] = mapper.mapping_of(table->table, table->aliases).name;
    }
  }
  for (const auto* targets : {&before, &after}) {
    std::set<TableName> seen;
    for (const auto& [name, target] : *targets) {
      if (!seen.insert(target).second) mapper.set_merged(target);
    }
  }
}

}  // namespace

DdlMapping::DdlMapping(const std::vector<Alteration>& alterations, const DdlScope& scope,
                       const StoredCopies& copies, DefinitionMapper& mapper)
    : scope_(scope) {
  if (mapper.rules().has_maps()) find_merged_tables(alterations, copies, mapper);
  std::set<TableName> left_to_copy;
  std::set<TableName> left_standing;
  for (const auto& [before, after] : alterations) {
    if (!after && before->kind == ObjectKind::table &&
        mapper.mapping_of(before->table, before->aliases).is_merged) {
      left_standing.insert(before->table);
    }
    if (before || !after || after->kind != ObjectKind::table) continue;
    const std::vector<Definition> mapped = mapper.map(*after);
    if (after->has(mapped_fact) || mapped.empty() || mapped.front().has(mapped_fact)) {
      left_to_copy.insert(after->table);
    }
  }
  for (const Alteration& alteration : alterations) {
    if (alteration.after && left_to_copy.contains(alteration.latest().table)) continue;
    if (!alteration.after && left_standing.contains(alteration.earliest().table)) continue;
    if (mapper.rewrites_rows(alteration)) rewritten_.insert(scope.recorded_name(alteration));
    for (Alteration& mapped : mapper.map(alteration)) {
      recorded_names_[mapped.latest().id] = scope.recorded_name(alteration);
      mapped_.push_back(std::move(mapped));
    }
  }
}

TableName DdlMapping::recorded_name(const Alteration& alteration) const {
  return recorded_names_.at(alteration.latest().id);
}

bool DdlMapping::is_optional(const Alteration& alteration) const {
  const Definition& object = alteration.latest();
  const bool is_foreign_key = object.kind == ObjectKind::constraint && object.fact("type") == "f";
  const bool is_extra = is_foreign_key || object.kind == ObjectKind::trigger;
  return scope_.is_optional(alteration) || (scope_.has_rules() && is_extra && !alteration.before);
}

}  // namespace tandem
