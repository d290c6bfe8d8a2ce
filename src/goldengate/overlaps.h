#pragma once

#include <vector>

#include "goldengate/selection.h"

namespace tandem::goldengate {

// A statement, with what the others of its stage mean for it.
struct Choice : Selection {
  // How many statements with a wildcard take its tables too.
  size_t depth = 0;
  // One of those sends them elsewhere, or resolves their conflicts in the same way.
  bool overrules_target = false;
  bool shares_resolution = false;
  // It stands in the config only as a comment.
  bool is_off = false;
};

// In GoldenGate each statement acts by itself, while in a stage a table has one shape and one target. This
// sorts the statements into as few stages as that takes, or just one unless `may_split`, and holds back
// what does not fit.
std::vector<std::vector<Choice>> settle_overlaps(std::vector<Choice> choices, bool may_split,
                                                 ImportNotes& notes);

}  // namespace tandem::goldengate
