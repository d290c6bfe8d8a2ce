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
  // The captured tables that the source has now, shaped by the logging plan (key and before-image).
  const std::vector<SourceTable>& stored;
  const CapturedSite& site;
  const CapturedSites& sites;
  // False if an apply may copy tables into the source that could not be listed.
  bool is_complete = true;
};

// Adds an apply's diagnostics. Throws an error that prevents further checks.
void check_apply_stage(const ApplyEnds& ends, const SurveyedSource& source, Diagnostics& diagnostics);

// The site, with its tables' columns as the apply's rules map them.
CapturedSite as_written_by(const Setup& setup, const ApplyConfig& apply, CapturedSite site);

}  // namespace tandem
