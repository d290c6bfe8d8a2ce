// What a run asks of Tandem: its config, and what the application does on the source.
#pragma once

#include "memory/databases.h"
#include "scheduler.h"

namespace tandem::simulation {

using memory::Commit;
using memory::SourceDatabase;
using memory::Tables;
using memory::TargetDatabase;

constexpr int64_t keys_in_table = 24;

struct Scenario {
  enum class Conflicts { none, overwrite, discard, park };

  bool has_conflicts() const { return conflicts != Conflicts::none; }
  // For writes behind the apply's back. One parked transaction soon holds up many, so there they are rarer.
  uint64_t stray_odds() const { return has_conflicts() ? (conflicts == Conflicts::park ? 12 : 4) : 0; }
  // Of a row that has no other reason to differ.
  int64_t key_to_spoil() const { return has_conflicts() ? keys_in_table : 0; }

  bool changes_schema = false;
  bool has_rules = false;
  Conflicts conflicts = Conflicts::none;
};

Scenario scenario_of(uint64_t seed);
std::string config_for(const Scenario& scenario);
// The tables "one" and "two", each with the column "v".
Tables first_tables(const Scenario& scenario, Dice& dice);
Tables empty_target(const Scenario& scenario);
// It truncates and changes the schema only if the source `is_copied`.
void commit_something(SourceDatabase& source, const Scenario& scenario, Dice& dice, int64_t time_us,
                      bool is_copied);

}  // namespace tandem::simulation
