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

// Whether the target also gets rows from a database that is unconnected to this apply's source.
bool shares_target_with_strangers(const Config& config, const ApplyConfig& apply);
// What `tandem compare --stage` checks for an apply or a validation.
ValidateConfig subject_of_stage(const Config& config, const std::string& stage);
// A repair makes the target a copy of the source, which would destroy data that only the target has. Throws
// if that may happen, unless the user has named the authoritative database or narrowed the rows, as needed.
void require_authority(const Config& config, const ValidateConfig& subject,
                       const std::optional<std::string>& authority, bool is_narrowed);

// The two connected databases of a comparison or validation, with their snapshot aligner and repairs.
class Checker {
 public:
  // `setup` is null for two URLs, and must otherwise outlive it.
  Checker(const Setup* setup, ValidateConfig subject, Clock& clock, std::stop_token stop);
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;

  const ValidateConfig& subject() const { return subject_; }
  BySide<Viewer*> viewers() const { return {viewers_.source.get(), viewers_.target.get()}; }
  // The same, but with the standby, if any, in place of the source. Throws if it follows another database.
  BySide<Viewer*> spared_viewers();
  // With `takes_unlogged`, also the tables whose rows no log carries, where the target is meant to have them.
  ChoiceSettings choice_settings(bool takes_unlogged = false);
  // Whether large objects are to be compared: the target is meant to have them, and either side has some.
  bool has_large_objects();
  // These map a change to the compared columns: the first from the trail, the second from the source's log.
  Translate trail_translation() const;
  Translate log_translation() const;
  HashDiffSettings hash_diff_settings(BySide<Viewer*> viewers, std::optional<bool> hashes_in_servers) const;
  // Where to read the position of a replica that another tool maintains.
  const LagSource& lag_source();
  SnapshotAligner& aligner();
  // Throws if the subject asks for automatic repair, and that cannot be done safely.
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
