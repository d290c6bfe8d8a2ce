#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "runtime/compare/fence.h"
#include "runtime/setup/setup.h"
#include "verify/feeds.h"
#include "verify/hash_diff.h"
#include "verify/repairer.h"
#include "verify/replica_aligner.h"
#include "verify/table_choice.h"

namespace tandem {

// Whether the apply's target also takes rows from a database that is not joined to its source.
bool shares_target_with_strangers(const Config& config, const ApplyConfig& apply);
// What `tandem compare --stage` checks for an apply or a validation.
ValidateConfig subject_of_stage(const Config& config, const std::string& stage);
// Repairing makes the target a copy of the source, which is right only if the target has nothing of its own.
// Throws unless that is so, or the user has said which database and which rows are meant.
void require_authority(const Config& config, const ValidateConfig& subject,
                       const std::optional<std::string>& authority, bool is_narrowed);

// The two databases of a comparison or a validation, connected, and the means to align and to repair them.
class Checker {
 public:
  // `setup` is null for two URLs, and must otherwise outlive it.
  Checker(const Setup* setup, ValidateConfig subject, Clock& clock, std::stop_token stop);
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;

  const ValidateConfig& subject() const { return subject_; }
  BySide<Viewer*> viewers() const { return {viewers_.source.get(), viewers_.target.get()}; }
  // The same, with the standby in the source's place if there is one. Throws if it is not the source's.
  BySide<Viewer*> spared_viewers();
  // With `takes_unlogged`, also the tables whose rows no log carries, where the target is meant to have them.
  ChoiceSettings choice_settings(bool takes_unlogged = false);
  // The same for large objects, if either side has one.
  bool has_large_objects();
  // For the changes of the apply's trail, and for those of the source's own log.
  Translate trail_translation() const;
  Translate log_translation() const;
  HashDiffSettings hash_diff_settings(BySide<Viewer*> viewers, std::optional<bool> hashes_in_servers) const;
  // For another tool's replica.
  const LagSource& lag_source();
  SnapshotAligner& aligner();
  // Throws if the subject's repairs cannot be made safely with nobody watching.
  void require_fit_for_repair();
  TargetCorrections corrections();
  TargetCorrections unfenced_corrections();

 private:
  std::unique_ptr<Viewer> view_source(const DatabaseUrl& url);
  bool expects_unlogged();

  const Setup* setup_;
  ValidateConfig subject_;
  const ApplyConfig* apply_;
  Clock& clock_;
  std::stop_token stop_;
  std::optional<RuledTables> ruled_;
  BySide<std::unique_ptr<Viewer>> viewers_;
  std::unique_ptr<Viewer> standby_;
  std::optional<LagSource> lag_source_;
  std::optional<Fence> fence_;
  std::unique_ptr<SnapshotAligner> unfenced_;
};

}  // namespace tandem
