#pragma once

#include "connector/target.h"
#include "runtime/preflight/writers_check.h"
#include "runtime/setup/setup.h"

namespace tandem {

struct ApplyEnds {
  const Setup& setup;
  const ApplyConfig& apply;
  Source& source;
  Target& target;
};

struct SurveyedSource {
  // The captured tables that the source has now, with their shapes.
  const std::vector<SourceTable>& stored;
  const CapturedSite& site;
  const CapturedSites& sites;
  // Otherwise an apply may bring tables there that could not be listed.
  bool is_complete = true;
};

// What `check` has to say about an apply. Throws what keeps it from looking further.
void check_apply_stage(const ApplyEnds& ends, const SurveyedSource& source, Diagnostics& diagnostics);

// With the columns that the apply gives the tables.
CapturedSite as_written_by(const Setup& setup, const ApplyConfig& apply, CapturedSite site);

}  // namespace tandem
