#pragma once

#include "connector/source.h"
#include "connector/target.h"
#include "runtime/setup/setup.h"
#include "runtime/setup/stage_rules.h"

namespace tandem {

// The source's own tools cannot describe these.
struct MappedObjects {
  std::set<TableName> tables;
  std::vector<Definition> objects;
};

MappedObjects find_mapped(DefinitionChain& chain, const std::vector<Definition>& objects,
                          bool takes_all = false);

// The steps that give an apply's target the tables that it lacks, and before its first copy whatever belongs
// beside them.
std::vector<SchemaStep> steps_for_missing(const Setup& setup, const ApplyConfig& apply,
                                          const std::vector<CapturedTable>& tables, Source& source,
                                          Target& target);

}  // namespace tandem
