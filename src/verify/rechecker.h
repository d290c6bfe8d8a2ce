#pragma once

#include <stop_token>

#include "base/clock.h"
#include "verify/observation.h"
#include "verify/repairer.h"
#include "verify/report.h"
#include "verify/snapshot_aligner.h"

namespace tandem {

// One table's suspects, and where their verdicts go.
struct RecheckRequest {
  SuspectReader reader;
  std::vector<Suspect> suspects;
  TableReport* report = nullptr;
};

struct RecheckSettings {
  size_t most_findings = 100;
  // Null if nothing is to be repaired. If set, settle() takes only one request.
  Corrections* corrections = nullptr;
};

// Gives each suspect a verdict, and adds those that are not equal to the request's report. All the tables are
// read in the same views.
void settle(std::vector<RecheckRequest> requests, SnapshotAligner& aligner, const RecheckSettings& settings,
            Clock& clock, const std::stop_token& stop);

}  // namespace tandem
