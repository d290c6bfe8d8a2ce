#pragma once

#include <vector>

#include "goldengate/selection.h"

namespace tandem::goldengate {

// A statement, and how the other statements of its stage affect it.
struct Choice : Selection {
  // How many statements with a wildcard take its tables too.
  size_t depth = 0;
  // Whether one of those wildcard statements has another target, and whether one has the same conflict rules.
  bool overrules_target = false;
  bool shares_resolution = false;
  // The statement is written to the config only as a comment.
  bool is_off = false;
};

// In GoldenGate each statement acts by itself, while in a stage a table has one shape and one target. This
// sorts the statements into as few stages as possible (only one unless `may_split`), and holds back those
// that do not fit.
std::vector<std::vector<Choice>> settle_overlaps(std::vector<Choice> choices, bool may_split,
                                                 ImportNotes& notes);

}  // namespace tandem::goldengate
