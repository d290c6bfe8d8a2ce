#pragma once

#include <stop_token>

#include "copy/copy_plan.h"
#include "runtime/setup/setup.h"

namespace tandem {

struct SchemaInFlux : Error {
  SchemaInFlux()
      : Error(ErrorKind::transient, "the source's schema has changed since the capture last looked") {}
};

// Throws SchemaInFlux unless the source has these tables with these columns.
void require_unchanged(const std::vector<TableSchema>& tables, Source& source);

// Stores on the target, in one transaction, the copies that `goal` calls for and the schema steps that they
// need. Nothing is created or loaded yet.
void begin_copies(const Setup& setup, const ApplyConfig& apply, const CopyGoal& goal, Target& target,
                  const FencingToken& fencing_token, ProgressBoard& board, const std::stop_token& stop);

}  // namespace tandem
