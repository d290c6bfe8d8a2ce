#pragma once

#include <stop_token>

#include "base/clock.h"
#include "verify/aligner.h"
#include "verify/repairer.h"
#include "verify/report.h"

namespace tandem {

struct SettleSettings {
  // Without an exact aligner: how long a row must stay different, and as it is, to count.
  Duration patience = 2s;
  size_t most_findings = 100;
  // Null if nothing is to be repaired.
  Corrections* corrections = nullptr;
  // Other sources write the target too.
  bool is_shared = false;
};

// Gives each suspect a verdict, and adds all but the equal ones to `report`.
void settle(std::vector<Suspect> suspects, const SuspectReader& reader, Aligner& aligner,
            const SettleSettings& settings, TableReport& report, Clock& clock, const std::stop_token& stop);

}  // namespace tandem
