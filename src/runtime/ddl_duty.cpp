#include "runtime/ddl_duty.h"

#include <fmt/format.h>

namespace tandem {

DdlDuty::DdlDuty(const Setup& setup, const ApplyConfig& apply, const CopyGoal& goal, Target& target,
                 MakeWay make_way)
    : role_(setup, apply),
      goal_(goal),
      later_{goal.later},
      records_(target, setup.stage(apply.name).id()),
      follower_(
          target,
          {.apply_id = setup.stage(apply.name).id(),
           .policy = apply.ddl,
           .filters = {filter_for(setup.config().capture(apply.trail).tables), filter_for(apply.tables)},
           .origin = goal.origin,
           .is_in_loop = goal.is_in_loop,
           .copies_after = [this](const Provenance& provenance) { return role_.copies_after(provenance); },
           .is_outdated = [this](const TableCopy& copy) { return is_outdated(copy); },
           .resume_command = fmt::format("tandem resume {}{}", apply.name, setup.command_suffix())}),
      make_way_(std::move(make_way)) {
  for (const CapturedTable& table : goal.tables) ready_[table.schema.name] = &table;
}

bool DdlDuty::prepare(const std::vector<SchemaChange>& changes, const std::set<TableName>& touched,
                      Position position) {
  if (make_way_) make_way_(touched);
  return follower_.is_to_make(changes, position);
}

// A table whose schema changes are still on their way may have another name by now.
const CapturedTable* DdlDuty::captured_as(const TableCopy& copy) const {
  const auto ready = ready_.find(copy.name);
  return ready == ready_.end() ? later_.find(copy.table_id, copy.name) : ready->second;
}

bool DdlDuty::is_outdated(const TableCopy& copy) const {
  const CapturedTable* table = captured_as(copy);
  if (table == nullptr) return true;
  return (copy.revision != 0 && copy.revision != table->revision) ||
         goal_.awaited.contains(table->schema.name);
}

std::vector<Destination> DdlDuty::destinations() {
  const StoredCopies copies = records_.read_copies();
  std::vector<Destination> destinations;
  for (const auto& [name, copy] : copies.direct) {
    if (!copy.loaded) continue;
    const CapturedTable* table = captured_as(copy);
    destinations.push_back(
        {.copy = copy,
         .table = name,
         .expendable = copy.needs_copy || copies.staged.contains(name) || is_outdated(copy),
         .rules = role_.rules().of(table != nullptr ? table->aliases : Manifest().aliases_of(name)),
         .is_versioned = table != nullptr && role_.is_versioned(*table)});
  }
  return destinations;
}

}  // namespace tandem
