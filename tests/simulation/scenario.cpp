#include "scenario.h"

#include <fmt/format.h>

#include <algorithm>

namespace tandem::simulation {
namespace {

using Conflicts = Scenario::Conflicts;

// The least limit, so that a short run fills the trail and goes through many segments.
constexpr const char* config_form = R"(
  state_dir = "/state"
  [database.source]
  url = "memory://host/source"
  [database.target]
  url = "memory://host/target"
  [capture.capture]
  database = "source"
  trail_limit = "64kB"{}
  [apply.apply]
  trail = "capture"
  database = "target"{}
  [send.send]
  trail = "capture"
  to = "127.0.0.1:1"
)";

// The oracle has the same in its own terms.
constexpr const char* rules_of_apply = R"x(
  include = [{ table = "one", where = "v < 'n'" }, { table = "two" }]
  map = [{ table = "two", to = "second", rename = { v = "w" }, set = { loud = "upper(v)" } }])x";

const Tables::value_type& some_table(const SourceDatabase& source, Dice& dice) {
  const Tables& tables = source.uncommitted();
  return *std::next(tables.begin(), static_cast<ptrdiff_t>(dice.below(tables.size())));
}

memory::Cells some_cells(const memory::Table& table, const Scenario& scenario, Dice& dice) {
  std::string value = dice.bytes(dice.below(dice.one_in(20) ? 6000 : 400));
  // Rules read it as text.
  if (scenario.has_rules) {
    for (char& byte : value) byte = static_cast<char>('a' + static_cast<uint8_t>(byte) % 26);
  }
  memory::Cells cells = {{table.columns.front(), value}};
  for (size_t column = 1; column < table.columns.size(); ++column) {
    if (!dice.one_in(4)) cells[table.columns[column]] = std::to_string(dice.any());
  }
  return cells;
}

void change_a_row(SourceDatabase& source, const Scenario& scenario, Dice& dice, bool may_truncate) {
  const auto& [name, table] = some_table(source, dice);
  const auto key = static_cast<int64_t>(dice.below(keys_in_table));
  const auto other_key = static_cast<int64_t>(dice.below(keys_in_table));
  const memory::Cells cells = some_cells(table, scenario, dice);
  if (may_truncate && dice.one_in(200)) return source.truncate(name);
  if (!table.rows.contains(key)) return source.insert(name, key, cells);
  if (dice.one_in(2)) return source.update(name, key, cells);
  if ((other_key != key && table.rows.contains(other_key)) || dice.one_in(2)) return source.erase(name, key);
  source.move(name, key, other_key, cells);
}

void change_the_schema(SourceDatabase& source, const Scenario& scenario, Dice& dice) {
  // Under rules, a new table gets a later copy.
  if (!scenario.has_rules && dice.one_in(6)) {
    const std::string created = fmt::format("table{}", source.uncommitted().size() + 1);
    source.create_table(created);
    return source.alter_column(created, "", "v");
  }
  const auto& [name, table] = some_table(source, dice);
  // There are few names, so one that was given up soon stands for another column.
  const std::string column(1, static_cast<char>('a' + dice.below(4)));
  const std::string other = table.columns.at(dice.below(table.columns.size()));
  if (std::ranges::count(table.columns, column) == 0) {
    const bool is_ruled = scenario.has_rules && other == "v";
    source.alter_column(name, is_ruled || dice.one_in(2) ? "" : other, column);
  } else if (column != table.columns.front()) {
    source.alter_column(name, column, "");
  }
}

}  // namespace

// Half are plain, among them the seeds that test_simulation.py keeps for the bugs that they found.
Scenario scenario_of(uint64_t seed) {
  switch (seed % 10) {
    case 0: return {.changes_schema = true};
    case 1: return {.has_rules = true};
    case 4: return {.conflicts = seed % 20 == 4 ? Conflicts::overwrite : Conflicts::discard};
    case 5: return {.conflicts = Conflicts::park};
    case 9: return {.changes_schema = true, .has_rules = true};
    default: return {};
  }
}

std::string config_for(const Scenario& scenario) {
  std::string of_apply = scenario.has_rules ? rules_of_apply : "";
  if (scenario.conflicts == Conflicts::park) of_apply += "\non_error = 'park'";
  if (scenario.conflicts == Conflicts::discard)
    of_apply += "\nconflict = [{ table = '*', resolve = 'discard' }]";
  if (scenario.conflicts == Conflicts::overwrite) {
    of_apply +=
        "\nconflict = [{ table = '*', resolve = 'overwrite' }, { table = '*', on = ['unique'], resolve = "
        "'overwrite' }]";
  }
  return fmt::format(config_form, scenario.has_conflicts() ? "\nbefore_image = 'all'" : "", of_apply);
}

Tables first_tables(const Scenario& scenario, Dice& dice) {
  memory::Server server;
  SourceDatabase scratch(server, empty_target({}));
  for (int rows = 0; rows < 30; ++rows) change_a_row(scratch, scenario, dice, false);
  return scratch.uncommitted();
}

Tables empty_target(const Scenario& scenario) {
  if (scenario.has_rules) return {{"one", {1, {"v"}}}, {"second", {2, {"w", "loud"}}}};
  return {{"one", {1, {"v"}}}, {"two", {2, {"v"}}}};
}

void commit_something(SourceDatabase& source, const Scenario& scenario, Dice& dice, int64_t time_us,
                      bool is_copied) {
  // The log also moves for what is not captured.
  source.end.ordinal += dice.below(3);
  if (dice.one_in(10)) {
    ++source.end.ordinal;
    return;
  }
  // Behind a parked truncate, validation could decide no row of the table.
  const bool may_truncate = is_copied && scenario.conflicts != Conflicts::park;
  for (uint64_t steps = 1 + dice.below(dice.one_in(10) ? 30 : 3); steps > 0; --steps) {
    if (is_copied && scenario.changes_schema && dice.one_in(15)) change_the_schema(source, scenario, dice);
    change_a_row(source, scenario, dice, may_truncate);
  }
  source.commit(time_us);
}

}  // namespace tandem::simulation
