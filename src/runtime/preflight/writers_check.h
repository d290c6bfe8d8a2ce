#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/config.h"
#include "connector/diagnostics.h"
#include "connector/source.h"

namespace tandem {

// The checks of conflict rules and of several writers. They need no connection.

// What one capture reads, or will read once the applies before it have made their copies.
struct CapturedSite {
  // Shaped by the logging plan.
  std::vector<SourceTable> tables;
  std::vector<KeySequence> sequences;
};
// By capture name. A capture that could not be examined is missing.
using CapturedSites = std::map<std::string, CapturedSite>;

void check_logging(const CaptureConfig& capture, const CapturedSite& site, Diagnostics& diagnostics);
void check_conflict_rules(const Config& config, const ApplyConfig& apply, const CapturedSite& site,
                          Diagnostics& diagnostics);
void check_routes(const Config& config, const ApplyConfig& apply, const CapturedSites& sites,
                  Diagnostics& diagnostics);

}  // namespace tandem
