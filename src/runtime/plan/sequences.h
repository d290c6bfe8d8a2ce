#pragma once

#include <string>
#include <vector>

#include "connector/source.h"
#include "connector/target.h"
#include "runtime/setup/setup.h"

namespace tandem {

struct CarriedSequence {
  Definition stored;
  Definition on_target;
};

// Those that the apply keeps in step.
std::vector<CarriedSequence> sequences_for(const Setup& setup, const TrailUse& apply, Source& source);

struct SequencesSet {
  uint64_t count = 0;
  // For each that is not in step.
  std::vector<std::string> problems;
};

// Sets them from the source itself, for those whose marks came before they were there. Inside a transaction.
SequencesSet set_sequences(const Setup& setup, const ApplyConfig& apply, Source& source, Target& target);

// Names those that the target has with other attributes, or cannot set.
void check_sequences(const Setup& setup, const ApplyConfig& apply, Source& source, Target& target,
                     Diagnostics& diagnostics);

}  // namespace tandem
