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

// An apply's settings that follow from its rules and from its place in the topology.
class ApplyRole {
 public:
  // Both must outlive it.
  ApplyRole(const Setup& setup, const ApplyConfig& apply);

  bool is_in_loop() const { return topology_.is_in_loop(apply_); }
  bool takes_forwarded_copies() const;
  bool tracks_origins() const;
  // The tables whose rows have versions, with the names and columns that they have on the target.
  std::vector<TableSchema> versioned(const std::vector<CapturedTable>& tables) const;
  // The load jobs for those of `copies` that are under way.
  std::vector<TableLoad> loads_for(const CopyGoal& goal, const std::map<TableName, TableCopy>& copies,
                                   Clock& clock) const;

  std::vector<AlteredTable> altered_tables(const CopyGoal& goal, const StoredCopies& copies) const;

  const ConflictRules& rules() const { return rules_; }
  bool is_versioned(const CapturedTable& table) const;
  // Whether this apply copies the tables that a schema change with this provenance creates or rewrites. If
  // not, another apply into the same database does.
  bool copies_after(const Provenance& provenance) const;
  SequenceSettings sequence_settings() const;

  // For the applier that writes the live tables. `target` and `ddl` must outlive the result.
  ApplierSettings applier_settings(Target& target, DdlCoordinator& ddl, const StoredCopies& copies) const;
  // For the applier that catches staging tables up. The caller adds the destinations.
  ApplierSettings staging_settings(Target& target) const;

 private:
  bool has_other_feeders() const { return topology_.feeders_of(apply_.database.name).size() > 1; }
  OriginSettings origin_settings(Target& target) const;

  const Setup& setup_;
  const ApplyConfig& apply_;
  Topology topology_;
  ConflictRules rules_;
  std::string apply_id_;
};

// The newest copy's position. Once the apply reaches it, all tables show the same moment of the source.
Position consistent_position(const StoredCopies& copies);

// Records on the target that the apply must skip a transaction, with `summary` as a description.
void record_skip(Target& target, Position position, const std::string& summary);

}  // namespace tandem
