// The part of SchemaFollower that keeps the tables' copy records in step.

#include "schema/schema_follower.h"

namespace tandem {
namespace {

using Kind = ObjectKind;

// Whether a staging table created before this alteration could differ from one created after.
bool affects_staging(const Alteration& alteration) {
  const Kind kind = alteration.kind();
  const bool loses_key =
      (kind == Kind::constraint || kind == Kind::index || kind == Kind::not_null) && !alteration.after;
  return loses_key || alteration.changes_column() ||
         (kind == Kind::table && (alteration.earliest().name != alteration.latest().name ||
                                  !alteration.after || alteration.changes("sql")));
}

}  // namespace

Placement SchemaFollower::placement_of(const Definition& table) const {
  return {.target = settings_.rules->name_of(table.table, table.aliases), .is_open = true};
}

// The record after a rename. Nothing if the table was dropped, or must start afresh. The caller has removed
// `copy` from `copies`.
std::optional<TableCopy> SchemaFollower::renamed_record(TableCopy copy, const Alteration& alteration,
                                                        const DefinitionMapper& mapper, DdlAction turn,
                                                        StoredCopies& copies) {
  const Definition& before = alteration.earliest();
  const Definition& table = alteration.latest();
  const auto digest = [&](const Definition& one) {
    return settings_.rules->plan_for(one.table, one.aliases).digest();
  };
  const bool has_same_rows = digest(before) == digest(table);
  const bool stays_in_place =
      alteration.after && has_same_rows && placement_of(table).target == copy.target();
  if (!stays_in_place && mapper.mapping_of(before.table, before.aliases).is_merged) {
    if (turn != DdlAction::make || settings_.policy == DdlPolicy::additive) return std::nullopt;
    const std::vector<TableName> others = copies.merged_without_shard_key(copy.name, copy.placement);
    for (const TableName& other : others) records_.require_new_copy(other, copies);
    if (others.empty()) target_.tables().delete_all(copy.target(), copy.placement.shard_key);
    return std::nullopt;
  }
  if (!alteration.after || (!stays_in_place && mapper.mapping_of(table.table, table.aliases).is_merged)) {
    return std::nullopt;
  }
  copy.name = table.table;
  copy.aliases = table.aliases;
  copy.membership = 0;
  if (alteration.changes_identity()) std::tie(copy.table_id, copy.revision) = std::pair(table.table_id, 0);
  copy.needs_copy = copy.needs_copy || !has_same_rows;
  copy.placement.target = placement_of(table).target;
  copy.placement.is_open = true;
  return copy;
}

void SchemaFollower::update_records(const std::vector<Alteration>& alterations, const DdlScope& scope,
                                    const DefinitionMapper& mapper, StoredCopies& copies, DdlAction turn,
                                    bool may_copy, const Outcome& outcome) {
  std::set<TableName> restaged = outcome.outdated;
  for (const Alteration& alteration : alterations) {
    if (affects_staging(alteration)) restaged.insert(scope.recorded_name(alteration));
  }
  for (const TableName& name : restaged) {
    const bool is_outdated = may_copy && outcome.outdated.contains(name) && copies.direct.contains(name);
    if (!is_outdated && !copies.staged.contains(name)) continue;
    records_.require_new_copy(name, copies);
    has_changed_tables_ = true;
  }
  // In a loop, a new table with a sequence goes through a copy, since that is where Tandem checks that sites
  // do not give the same numbers to different rows.
  const auto must_copy = [&](const Definition& table) {
    const auto numbers_it = [&](const Alteration& other) {
      return other.kind() == Kind::sequence && other.latest().table == table.table;
    };
    return may_copy && (!table.has(logged_whole_fact) || settings_.intake.has_rules ||
                        (settings_.is_in_loop && std::ranges::any_of(alterations, numbers_it)));
  };
  std::vector<TableCopy> written;
  for (const Alteration& alteration : alterations) {
    const Definition& table = alteration.latest();
    if (table.kind != Kind::table) continue;
    const bool is_wanted =
        alteration.after && table.has_logged_rows && selects_all(settings_.intake.filters, table.aliases);
    const auto record =
        alteration.before ? copies.direct.find(alteration.earliest().table) : copies.direct.end();
    if (record != copies.direct.end()) {
      const bool is_as_it_was =
          turn == DdlAction::pass && is_wanted && !target_.tables().has_table(placement_of(table).target);
      if (is_as_it_was ||
          (is_wanted && table.table == record->first && table.aliases == record->second.aliases)) {
        continue;
      }
      const auto copy =
          renamed_record(records_.take_copy(record->first, copies), alteration, mapper, turn, copies);
      has_changed_tables_ = true;
      if (is_wanted && copy) written.push_back(*copy);
    } else if (is_wanted && alteration.before && !alteration.before->has_logged_rows &&
               turn != DdlAction::pass) {
      // The table became logged, or got its first column. Any rows that it has on the target came by a copy.
      const bool needs_copy = must_copy(table);
      written.push_back({.name = table.table,
                         .origin = settings_.origin,
                         .table_id = table.table_id,
                         .loaded = true,
                         .needs_copy = needs_copy,
                         .aliases = table.aliases,
                         .placement = placement_of(table)});
    } else if (!alteration.before && table.has_logged_rows) {
      const bool came_otherwise = (turn == DdlAction::echo || turn == DdlAction::already_applied) &&
                                  !copies.direct.contains(table.table);
      if (!outcome.created.contains(table.table) && !came_otherwise) continue;
      const bool needs_copy = must_copy(table);
      written.push_back({.name = table.table,
                         .origin = settings_.origin,
                         .table_id = table.table_id,
                         .loaded = !needs_copy,
                         .needs_copy = needs_copy,
                         .aliases = table.aliases,
                         .placement = placement_of(table)});
    }
  }
  for (const TableCopy& copy : written) {
    records_.write_copy(copy);
    for (const CopiedRange& range : copy.ranges) records_.write_range(copy, range);
    has_changed_tables_ = true;
  }
}

}  // namespace tandem
