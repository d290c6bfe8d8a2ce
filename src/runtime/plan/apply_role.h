#pragma once

#include <set>
#include <vector>

#include "apply/applier.h"
#include "config/topology.h"
#include "copy/copy_plan.h"
#include "copy/copy_records.h"
#include "copy/table_loader.h"
#include "runtime/setup/conflict_rules.h"
#include "runtime/setup/setup.h"

namespace tandem {

class DdlCoordinator;

// What follows for an apply from its rules and from its place among the config's other stages.
class ApplyRole {
 public:
  // Both must outlive it.
  ApplyRole(const Setup& setup, const ApplyConfig& apply);

  bool is_in_loop() const { return topology_.is_in_loop(apply_); }
  bool takes_forwarded_copies() const;
  bool tracks_origins() const;
  // As the target has them.
  std::vector<TableSchema> versioned(const std::vector<CapturedTable>& tables) const;
  // For those of `copies` that are under way.
  std::vector<TableLoad> loads_for(const CopyGoal& goal, const std::map<TableName, TableCopy>& copies,
                                   Clock& clock) const;

  const ConflictRules& rules() const { return rules_; }
  bool is_versioned(const CapturedTable& table) const;
  // Whether it copies the tables that a schema change from there creates or rewrites, or leaves that to
  // another.
  bool copies_after(const Provenance& provenance) const;
  SequenceSettings sequence_settings() const;

  // For the applier that writes the tables themselves, through `target`. `ddl` must outlive it.
  ApplierSettings applier_settings(Target& target, DdlCoordinator& ddl, const StoredCopies& copies) const;
  // For the one that catches staging tables up, whose destinations are still to be added.
  ApplierSettings staging_settings(Target& target) const;

 private:
  bool has_fellow_feeders() const { return topology_.feeders_of(apply_.database.name).size() > 1; }
  OriginSettings origin_settings(Target& target) const;

  const Setup& setup_;
  const ApplyConfig& apply_;
  Topology topology_;
  ConflictRules rules_;
  std::string apply_id_;
};

// From here on, all tables show the same moment of the source.
Position consistent_position(const StoredCopies& copies);

// Records on the target that the apply is to pass over a transaction. `summary` is kept with it.
void record_skip(Target& target, Position position, const std::string& summary);

}  // namespace tandem
