// schema/ keeps a target's schema in step with the source's. Start here: SchemaFollower makes the schema
// changes in the trail. SchemaBuilder creates the schema for a copy, and schema_diff.h compares two schemas.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "connector/target.h"
#include "copy/copy_records.h"
#include "rules/table_filter.h"
#include "schema/ddl_mapping.h"
#include "schema/deferred_ddl.h"
#include "schema/omissions.h"
#include "schema/table_swaps.h"

namespace tandem {

struct FollowSettings {
  std::string apply_id;
  DdlPolicy policy = DdlPolicy::apply;
  SourceScope intake;
  // The apply's rules. They must outlive the follower.
  const RuleSet* rules = nullptr;
  Remap remap = nullptr;
  DefinitionMapper::FindSchema find_schema;
  std::string origin;
  bool is_in_loop = false;
  // Others write the target too.
  bool is_shared = false;
  // Whether this apply is to copy a table that a schema change of that provenance created or rewrote.
  std::function<bool(const Provenance&)> copies_after;
  // Whether the table is to be copied again for a reason that its record does not show.
  std::function<bool(const TableCopy&)> is_outdated;
  // `tandem resume APPLY`, for messages.
  std::string resume_command;
};

// Makes a source's schema changes on a target, and keeps the tables' copy records in step: they follow
// renames, and say which tables now need a copy. Its state is on the target, or is rebuilt before each
// transaction, so a transaction can be rolled back at any time.
class SchemaFollower {
 public:
  // `target` must outlive it.
  SchemaFollower(Target& target, FollowSettings settings) : target_(target), settings_(std::move(settings)) {}

  // Before the transaction at `position`, which holds `changes`. Returns whether to make them, and throws if
  // the apply must stop there.
  bool is_to_make(const std::vector<SchemaChange>& changes, Position position);
  // Call inside that transaction. Throws if a change cannot be made.
  void follow(const SchemaChange& logged, const TransactionHeader& transaction, DdlAction turn);
  // Whether any copy record has changed, so that copies must be planned again.
  bool has_changed_tables() const { return has_changed_tables_; }

 private:
  struct Outcome {
    std::set<TableName> created;
    // By their recorded names.
    std::set<TableName> outdated;
  };

  std::string ways_on() const;
  void look_for_swaps(const std::vector<SchemaChange>& changes);
  void lend_old_rows(const std::vector<TableName>& tables, Position position);
  void give_up(const DdlResult::Failure& failure, const Alteration& alteration, Omissions& omissions);
  DefinitionMapper mapper_for(const SchemaChange& change) const;
  Placement placement_of(const Definition& table) const;
  std::optional<TableCopy> renamed_record(TableCopy copy, const Alteration& alteration,
                                          const DefinitionMapper& mapper, DdlAction turn,
                                          StoredCopies& copies);
  void make(const DdlMapping& mapping, const StoredCopies& copies, Position position, Outcome& outcome);
  void update_records(const std::vector<Alteration>& alterations, const DdlScope& scope,
                      const DefinitionMapper& mapper, StoredCopies& copies, DdlAction turn, bool may_copy,
                      const Outcome& outcome);

  Target& target_;
  FollowSettings settings_;
  CopyRecords records_{target_, settings_.apply_id};
  TableSwaps swaps_;
  bool has_changed_tables_ = false;
};

// Records the user's decision to make or ignore one transaction's schema changes. It overrides the policy.
void record_ddl_decision(Target& target, Position position, bool makes_them);

}  // namespace tandem
