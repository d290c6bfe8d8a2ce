#include "runtime/plan/ddl_coordinator.h"

#include <fmt/format.h>
#include <algorithm>
#include "runtime/setup/stage_rules.h"

namespace tandem {

namespace {

// Which of the source's objects the apply takes. A capture with maps may rename tables, so its patterns are
// not used here. It clears the aliases of the tables that it leaves out instead.
SourceScope intake_of(const Setup& setup, const ApplyConfig& apply) {
  const CaptureConfig& capture = setup.config().capture(apply.trail);
  const TrailSource distant = setup.read_trail_source(apply.trail).value_or(TrailSource());
  const bool has_maps = !capture.rules.maps.empty() || !apply.rules.maps.empty() || distant.has_maps;
  SourceScope intake{.filters = {filter_for(apply.tables)},
                     .has_rules = has_maps || distant.has_rules || capture.rules.has_conditions() ||
                                  apply.rules.has_conditions(),
                     .is_partial = has_maps || distant.is_partial};
  if (capture.rules.maps.empty()) intake.filters.push_back(filter_for(capture.tables));
  return intake;
}

}  // namespace

DdlCoordinator::DdlCoordinator(const Setup& setup, const ApplyConfig& apply, const CopyGoal& goal,
                               Target& target, MakeWay make_way)
    : role_(setup, apply),
      folder_(setup.stage(apply.name)),
      rules_(std::make_shared<RuleSet>(rules_of(setup, apply))),
      goal_(goal),
      later_{goal.later},
      all_(later_),
      records_(target, setup.stage(apply.name).id()),
      follower_(target, {.apply_id = setup.stage(apply.name).id(),
                         .policy = apply.ddl,
                         .intake = intake_of(setup, apply),
                         .rules = rules_.get(),
                         .remap = remap_for(setup, apply.trail),
                         .find_schema =
                             [this](uint64_t id, const TableName& name) {
                               const CapturedTable* table = all_.find(id, name);
                               return table == nullptr ? nullptr : &table->schema;
                             },
                         .origin = goal.origin,
                         .is_in_loop = goal.is_in_loop,
                         .is_shared = role_.sequence_settings().is_shared,
                         .copies_after =
                             [this](const Provenance& provenance) { return role_.copies_after(provenance); },
                         .is_outdated = [this](const TableCopy& copy) { return is_outdated(copy); },
                         .resume_command = setup.resume_command(apply.name)}),
      make_way_(std::move(make_way)) {
  for (const CapturedTable& table : goal.tables) ready_[table.schema.name] = &table;
  if (rules_->has_maps()) std::ranges::copy(goal.tables, std::back_inserter(all_.tables));
}

void DdlCoordinator::learn(const SchemaChange& change) {
  if (rules_->learn(change)) folder_.write_renames(rules_->renames().encode());
}

bool DdlCoordinator::prepare(const std::vector<SchemaChange>& changes, const std::set<TableName>& touched,
                             Position position) {
  if (make_way_) make_way_(touched);
  return follower_.is_to_make(changes, position);
}

// A table with schema changes still to apply may have a newer name in the manifest, so it is found by id.
const CapturedTable* DdlCoordinator::captured_as(const TableCopy& copy) const {
  const auto ready = ready_.find(copy.name);
  return ready == ready_.end() ? later_.find(copy.table_id, copy.name) : ready->second;
}

bool DdlCoordinator::is_outdated(const TableCopy& copy) const {
  const CapturedTable* table = captured_as(copy);
  if (table == nullptr) return true;
  return (copy.revision != 0 && copy.revision != table->revision) ||
         goal_.awaited.contains(table->schema.name);
}

std::vector<Destination> DdlCoordinator::destinations() {
  const StoredCopies copies = records_.read_copies();
  std::vector<Destination> destinations;
  for (const auto& [name, copy] : copies.direct) {
    if (!copy.loaded) continue;
    const CapturedTable* table = captured_as(copy);
    const bool is_to_be_replaced = copy.needs_copy || copies.staged.contains(name);
    const auto placed = goal_.placements.find(name);
    const auto* placement =
        placed == goal_.placements.end() ? nullptr : std::get_if<Placement>(&placed->second);
    // Send no changes to a table whose rows were copied under other rules, or whose columns may no longer fit
    // the rules. Its new copy will cover them.
    const bool is_ruled_otherwise = placement != nullptr &&
                                    (is_to_be_replaced || goal_.awaited.contains(name)) &&
                                    !copy.placement.has_rows_of(*placement);
    if (is_ruled_otherwise ||
        (table != nullptr && is_outdated(copy) && copy.placement.of_apply.effect != 0)) {
      continue;
    }
    destinations.push_back(
        {.copy = copy,
         .table = copy.target(),
         .expendable = is_to_be_replaced || is_outdated(copy),
         .rules = role_.rules().of(table != nullptr ? table->aliases : copy.aliases),
         .is_versioned = table != nullptr && role_.is_versioned(*table),
         .is_merged_without_shard_key =
             rules_->has_maps() && !copies.merged_without_shard_key(name, copy.placement).empty()});
  }
  return destinations;
}

}  // namespace tandem
