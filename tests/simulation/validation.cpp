// Every row is a suspect in every round, so each fence has to tell apart the rows that are on their way.
#include "engine.h"
#include "hosts.h"
#include "runtime/compare/fence.h"
#include "verify/rechecker.h"

namespace tandem::simulation {
namespace {

std::vector<Suspect> all_rows_of(const TablePair& table) {
  std::vector<Suspect> suspects;
  for (int64_t key = 0; key < keys_in_table; ++key) {
    const OwnedRow row = row_of(key, "");
    suspects.push_back({table.id_of(row.view()), OwnedRow(row.view().first(1))});
  }
  return suspects;
}

}  // namespace

void validate_target(World& world, const Setup& setup, const std::stop_token& stop) {
  const auto source = connect_as_viewer(world.source.server, [&] {
    return Showing{world.source.log.back().result, world.source.end};
  });
  const auto target = connect_as_viewer(world.target.server, [&] {
    return Showing{world.target.committed.tables, world.target.committed.position};
  });
  const BySide<Viewer*> viewers{source.get(), target.get()};
  while (!setup.trail("capture").manifest_digest()) world.scheduler.sleep(100ms, stop);
  Fence fence(setup, setup.config().apply("apply"), viewers, world.scheduler, stop);
  for (;; world.scheduler.sleep(world.dice.up_to(600ms), stop)) {
    const TableSchema& schema = *table_schemas().at(world.dice.below(table_schemas().size()));
    const TablePair table({schema, schema}, {});
    TableReport report{schema.name, table.identifying_names()};
    settle({{{viewers, table, {}}, all_rows_of(table), &report}}, fence, {}, world.scheduler, stop);
    world.rows_settled += keys_in_table - report.undecided;
    if (report.faults() == 0) continue;
    if (world.is_spoilt && report.faults() == 1) {
      world.has_found_spoilt_row = true;
    } else {
      world.note_violation(fmt::format("validation found {} wrong rows in a right target", report.faults()));
    }
  }
}

}  // namespace tandem::simulation
