#pragma once

#include "apply/row/handlers.h"
#include "rules/definition_mapper.h"
#include "rules/outliner.h"
#include "rules/row_transform.h"
#include "runtime/setup/setup.h"

// A stage's rules, ready for use. Each of these throws a usage error, with its place, for a mistake in them.
// `setup` must outlive whatever they return.

namespace tandem {

RuleSet rules_of(const Setup& setup, const CaptureConfig& capture);
RuleSet rules_of(const Setup& setup, const TrailUse& apply);
// For anything else that reads a capture's trail.
RuleSet rules_of(const Setup& setup, const std::string& trail, const StageRules& rules, Renames renames = {});
RuleChain rule_chain_of(const Setup& setup, const TrailUse& apply);
std::vector<HandlerSource> handlers_of(const Setup& setup, const ApplyConfig& apply);
Remap remap_for(const Setup& setup, const std::string& capture);

// The table as it comes out of the rules. It keeps its name and aliases unless `naming` says otherwise.
SourceTable mapped_table(const RuleSet& rules, SourceTable table, BoundRules::Naming naming);

// The same, but one that they do not fit only gets its new name. `check` reports that apart.
SourceTable mapped_if_fit(const RuleSet& rules, SourceTable table, BoundRules::Naming naming);

// For the changes of an apply's trail, and for those of a capture's source.
Outliner outliner_of(const Setup& setup, const ApplyConfig& apply, BoundRules::Naming naming);
Outliner outliner_of(const Setup& setup, const CaptureConfig& capture);

// Carries a source's present definitions to an apply's target.
class DefinitionChain {
 public:
  DefinitionChain(const Setup& setup, const TrailUse& apply);
  DefinitionChain(const DefinitionChain&) = delete;
  DefinitionChain& operator=(const DefinitionChain&) = delete;

  bool has_maps() const { return rules_.has_maps(); }
  const DefinitionMapper& capture() const { return capture_; }
  const DefinitionMapper& apply() const { return apply_; }
  // Those among the objects that are partitioned have the columns of their partitions.
  void know_partitioned(const std::vector<Definition>& objects);
  std::vector<Definition> map(const Definition& object) const;

 private:
  RuleChain rules_;
  Manifest manifest_;
  DefinitionMapper capture_;
  DefinitionMapper apply_;
};

}  // namespace tandem
