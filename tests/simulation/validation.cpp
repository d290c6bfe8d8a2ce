// Every row is a suspect in every round, so each fence has to tell apart the rows that are on their way.
#include "hosts.h"
#include "memory/engine.h"
#include "runtime/compare/fence.h"
#include "verify/rechecker.h"

namespace tandem::simulation {
namespace {

std::vector<Suspect> all_rows_of(const TablePair& table, const Scenario& scenario) {
  std::vector<Suspect> suspects;
  for (int64_t key = 0; key < keys_in_table || key == scenario.key_to_spoil(); ++key) {
    const OwnedRow row = memory::row_of(table.schema(), key, {});
    suspects.push_back({table.id_of(row.view()), OwnedRow(row.view().first(1))});
  }
  return suspects;
}

TablePair some_pair(World& world) {
  const Tables& tables = world.source.tables();
  const auto& [name, logged] =
      *std::next(tables.begin(), static_cast<ptrdiff_t>(world.dice.below(tables.size())));
  const memory::Table shown = world.oracle.through_rules(tables).at(name);
  return {{memory::schema_of(name, shown), memory::schema_of(world.oracle.name_on_target(name), shown)},
          {.parts = {memory::schema_of(name, logged)}}};
}

void check_findings(World& world, const TableReport& report) {
  const std::string& table = report.table.name;
  for (const RowFinding& finding : report.findings) {
    const int64_t key = memory::key_of(finding.identity.view().data());
    if (!is_fault(finding.verdict) || world.oracle.has_strayed(table, key)) continue;
    if (world.is_spoilt && table == "one" && key == world.scenario.key_to_spoil()) {
      world.has_found_spoilt_row = true;
    } else {
      world.note_violation(fmt::format("validation found the right row {} of {} wrong", key, table));
    }
  }
}

}  // namespace

void validate_target(World& world, const Setup& setup, const std::stop_token& stop) {
  const auto source = memory::connect_as_viewer(world.source_server, [&] {
    return memory::Showing{world.oracle.through_rules(world.source.tables()), world.source.end};
  });
  const auto target = memory::connect_as_viewer(world.target_server, [&] {
    return memory::Showing{world.target.committed.tables, world.target.committed.position};
  });
  const BySide<Viewer*> viewers{source.get(), target.get()};
  while (!setup.trail("capture").manifest_digest()) world.scheduler.sleep(100ms, stop);
  Fence fence(setup, setup.config().apply("apply"), viewers, world.scheduler, stop);
  for (;; world.scheduler.sleep(world.dice.up_to(600ms), stop)) {
    const TablePair table = some_pair(world);
    const std::vector<Suspect> suspects = all_rows_of(table, world.scenario);
    TableReport report{table.schema().name, table.identifying_names()};
    try {
      settle({{{viewers, table, {}}, suspects, &report}}, fence, {}, world.scheduler, stop);
    } catch (const Error& error) {
      // One side has a schema change that the other, or the pair, has yet to get.
      if (world.scenario.changes_schema && error.detail() == ErrorDetail::missing) continue;
      throw;
    }
    world.rows_settled += suspects.size() - report.undecided;
    check_findings(world, report);
  }
}

}  // namespace tandem::simulation
