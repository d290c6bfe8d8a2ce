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

// The sequences that the apply replicates.
std::vector<CarriedSequence> sequences_for(const Setup& setup, const TrailUse& apply, Source& source);

struct SequencesSet {
  uint64_t count = 0;
  // One message for each sequence that could not be set.
  std::vector<std::string> problems;
};

// Sets the target's sequences directly from the source, since the sequence updates in the trail may have
// arrived before the sequences existed. Call inside a transaction.
SequencesSet set_sequences(const Setup& setup, const ApplyConfig& apply, Source& source, Target& target);

// Reports the sequences that have other attributes on the target, or cannot be set there.
void check_sequences(const Setup& setup, const ApplyConfig& apply, Source& source, Target& target,
                     Diagnostics& diagnostics);

}  // namespace tandem
