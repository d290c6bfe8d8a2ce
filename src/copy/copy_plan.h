#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "copy/copy_records.h"
#include "model/manifest.h"

namespace tandem {

// What an apply should have on its target.
struct CopyGoal {
  const Placement& placement_of(const CapturedTable& table) const {
    return value_or_throw(placements.at(table.schema.name));
  }
  std::string apply_name;
  std::vector<CapturedTable> tables;
  // Wanted too, but the target has yet to get the schema changes that made them what they are.
  std::vector<CapturedTable> later;
  // Of both. The rules may not fit a table until its schema changes have arrived.
  std::map<TableName, std::variant<Placement, Error>> placements;
  // Captured, but not for this apply.
  std::set<TableName> unwanted;
  CopyMode mode = CopyMode::if_empty;
  std::optional<Position> start_position;
  // The user has asked for these to be copied again, whatever they hold.
  std::set<TableName> requested;

  // Likewise, but that must wait for one of the later tables.
  std::set<TableName> awaited;
  std::string origin;
  uint64_t trail_id = 0;
  // The trail holds the commits after this.
  Position trail_start;
  // The apply has run before, as far as the state folder knows.
  bool has_run = false;
  // The target has writes of its own, which a new copy could cost it.
  bool is_in_loop = false;
  // It copies nothing, but another apply replaces rows, so the loop as a whole succeeds a lost setup.
  bool follows_takeover = false;
};

// The difference between a goal and what a target has.
struct CopyPlan {
  // Copies that begin now, and those that a user's own load stands in for.
  std::vector<TableCopy> begun;
  std::vector<TableCopy> forgotten;
  // Records that now learn their table's membership, revision or rules.
  std::vector<TableCopy> adopted;
  // Their staged copies are of an outdated definition.
  std::vector<TableName> put_off;
  std::vector<std::pair<std::string, TableCopy>> taken_over;
  // The target lacks these.
  std::vector<TableName> missing;
  // The stored position is of no use in this trail, and every table starts again.
  bool starts_over = false;
};

// Moves to `later` the tables that cannot be planned for at `position`.
void put_off_tables(CopyGoal& goal, const StoredCopies& stored, std::optional<Position> position);

// How the refusal begins that a new copy, or the acceptance of the rules, answers.
constexpr std::string_view changed_rules_cause = "the rules have changed";

// In a loop a new copy has a direction, and only the user knows which database has the rows to keep.
constexpr std::string_view loop_direction_advice =
    R"(stop all writes and decide which database is right, since its rows will replace the others'; set )"
    R"(copy = "replace" on the applies that lead away from it, and "none" on the others)";

// For a loop in which a capture has had to start anew.
std::string new_loop_advice();

// Only reads. Throws, naming the tables and the choices, if going on could lose or double rows.
CopyPlan plan_copy(const CopyGoal& goal, const StoredCopies& stored, std::optional<Position> position,
                   Target& target);

}  // namespace tandem
