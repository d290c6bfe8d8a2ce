#pragma once

#include <functional>
#include <set>
#include <utility>

#include "apply/transaction/write_settings.h"
#include "copy/copy_plan.h"
#include "runtime/plan/apply_role.h"
#include "schema/schema_follower.h"

namespace tandem {

// Passes an applier's schema changes to the SchemaFollower, and tells it which target tables get rows.
class DdlCoordinator : public DdlFollower {
 public:
  using MakeWay = std::function<void(const std::set<TableName>& touched)>;

  // The references must outlive it. `make_way` is called before each transaction with schema changes.
  DdlCoordinator(const Setup& setup, const ApplyConfig& apply, const CopyGoal& goal, Target& target,
                 MakeWay make_way = {});

  void learn(const SchemaChange& change) override;
  bool prepare(const std::vector<SchemaChange>& changes, const std::set<TableName>& touched,
               Position position) override;
  void follow(const SchemaChange& change, const TransactionHeader& transaction, DdlAction turn) override {
    has_followed_ = true;
    follower_.follow(change, transaction, turn);
  }
  std::vector<Destination> destinations() override;

  // The apply's rules, which learn() keeps up to date with renames.
  std::shared_ptr<const RuleSet> rules() const { return rules_; }
  bool has_changed_tables() const { return follower_.has_changed_tables(); }

  // Whether a schema change has been followed since the last call.
  bool take_has_followed() { return std::exchange(has_followed_, false); }

 private:
  const CapturedTable* captured_as(const TableCopy& copy) const;
  bool is_outdated(const TableCopy& copy) const;

  ApplyRole role_;
  StageFolder folder_;
  std::shared_ptr<RuleSet> rules_;
  const CopyGoal& goal_;
  std::map<TableName, const CapturedTable*> ready_;
  Manifest later_;
  Manifest all_;
  CopyRecords records_;
  SchemaFollower follower_;
  MakeWay make_way_;
  bool has_followed_ = false;
};

}  // namespace tandem
