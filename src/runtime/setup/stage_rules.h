#pragma once

#include "apply/row/handlers.h"
#include "rules/definition_mapper.h"
#include "rules/outliner.h"
#include "rules/row_transform.h"
#include "runtime/setup/setup.h"

// These compile a stage's rules, and throw a usage error that says where a mistake is. `setup` must outlive
// whatever they return.

namespace tandem {

RuleSet rules_of(const Setup& setup, const CaptureConfig& capture);
RuleSet rules_of(const Setup& setup, const TrailUse& apply);
// For anything else that reads a capture's trail.
RuleSet rules_of(const Setup& setup, const std::string& trail, const StageRules& rules, Renames renames = {});
RuleChain rule_chain_of(const Setup& setup, const TrailUse& apply);
std::vector<HandlerSource> handlers_of(const Setup& setup, const ApplyConfig& apply);
Remap remap_for(const Setup& setup, const std::string& capture);

// The table as the rules transform it. `naming` says whether its name and aliases are mapped too.
SourceTable mapped_table(const RuleSet& rules, SourceTable table, BoundRules::Naming naming);

// The same, but a table that the rules do not fit is only renamed. `check` reports the misfit separately.
SourceTable mapped_if_fit(const RuleSet& rules, SourceTable table, BoundRules::Naming naming);

// For the changes of an apply's trail, and for those of a capture's source.
Outliner outliner_of(const Setup& setup, const ApplyConfig& apply, BoundRules::Naming naming);
Outliner outliner_of(const Setup& setup, const CaptureConfig& capture);

// Maps a source's current definitions through the capture's rules and then the apply's.
class DefinitionChain {
 public:
  DefinitionChain(const Setup& setup, const TrailUse& apply);
  DefinitionChain(const DefinitionChain&) = delete;
  DefinitionChain& operator=(const DefinitionChain&) = delete;

  bool has_maps() const { return rules_.has_maps(); }
  const DefinitionMapper& capture() const { return capture_; }
  const DefinitionMapper& apply() const { return apply_; }
  // A manifest lists only partitions, so this takes each partitioned table's columns from a partition.
  void know_partitioned(const std::vector<Definition>& objects);
  std::vector<Definition> map(const Definition& object) const;

 private:
  RuleChain rules_;
  Manifest manifest_;
  DefinitionMapper capture_;
  DefinitionMapper apply_;
};

}  // namespace tandem
