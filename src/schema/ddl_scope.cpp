#include "schema/ddl_scope.h"

#include <algorithm>

namespace tandem {

bool selects_all(const std::vector<TableFilter>& filters, const TableAliases& table) {
  return !table.qualified.empty() &&
         std::ranges::all_of(filters, [&](const TableFilter& filter) { return filter.selects(table); });
}

DdlScope::DdlScope(const SchemaChange& change, Position position, const SourceScope& intake,
                   const RuleSet& rules, const StoredCopies& copies, Target& target)
    : position_(position),
      filters_(intake.filters),
      copies_(copies),
      target_(target),
      rules_(rules),
      has_rules_(intake.has_rules),
      takes_everything_(!intake.is_partial &&
                        std::ranges::all_of(filters_, &TableFilter::selects_everything)) {
  for (const auto& [name, copy] : copies.direct) schemas_.insert(name.schema);
  for (const auto& [before, after] : change.alterations) {
    if (!after || after->kind != ObjectKind::table) continue;
    if (before) old_names_[after->table] = before->table;
    if (!before) created_.insert(after->table);
    if (before && !before->has_logged_rows) had_no_logged_rows_.insert(before->table);
    if (selects_all(filters_, after->aliases)) schemas_.insert(after->table.schema);
  }
}

const TableCopy* DdlScope::record_of(const TableName& table) const {
  for (const auto* copies : {&copies_.direct, &copies_.staged}) {
    if (const auto found = copies->find(table); found != copies->end()) return &found->second;
  }
  return nullptr;
}

TableName DdlScope::recorded_name(const Alteration& alteration) const {
  const auto renamed = alteration.before ? old_names_.end() : old_names_.find(alteration.latest().table);
  return renamed == old_names_.end() ? alteration.earliest().table : renamed->second;
}

bool DdlScope::includes_table(const Definition& table, const TableName& name) {
  if (const TableCopy* record = record_of(name)) {
    return position_ > record->defined_at && (table.table_id == 0 || record->table_id == table.table_id);
  }
  if (table.has_logged_rows && !had_no_logged_rows_.contains(name)) return false;
  const auto [known, is_new] = unrecorded_.try_emplace(name);
  const TableName on_target = rules_.name_of(name, table.aliases);
  if (!is_new || !target_.tables().has_table(on_target)) return known->second;
  const auto is_recorded = [&](const TableName& part) {
    return std::ranges::any_of(copies_.direct,
                               [&](const auto& record) { return record.second.target() == part; }) ||
           record_of(part) != nullptr;
  };
  return known->second = selects_all(filters_, table.aliases) ||
                         std::ranges::any_of(target_.schema().descendants_of(on_target), is_recorded);
}

bool DdlScope::includes(const Alteration& alteration) {
  const Definition& object =
      alteration.earliest().belongs_to_table() ? alteration.earliest() : alteration.latest();
  if (!object.belongs_to_table()) {
    const ObjectKind kind = object.kind;
    if (takes_everything_ || kind == ObjectKind::extension || kind == ObjectKind::type) return true;
    if (kind == ObjectKind::schema) {
      return alteration.action() == "alter" && schemas_.contains(alteration.earliest().name.name);
    }
    return schemas_.contains(alteration.earliest().name.schema) || schemas_.contains(object.name.schema);
  }
  if (!alteration.before && created_.contains(object.table)) {
    const TableCopy* record = record_of(object.table);
    return selects_all(filters_, object.aliases) && (record == nullptr || position_ > record->defined_at);
  }
  return includes_table(object,
                        alteration.earliest().belongs_to_table() ? recorded_name(alteration) : object.table);
}

}  // namespace tandem
