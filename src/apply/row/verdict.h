#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apply/transaction/policy.h"
#include "model/change.h"

namespace tandem {

// One change, and what the target holds for its row. Rows are summaries, and empty where there is none.
struct Situation {
  Operation operation = Operation::insert;
  OwnedRow expected;
  // With what the change left as it was taken from `expected`.
  OwnedRow incoming;
  OwnedRow found;
  // Columns whose numbers the target writes with more places.
  std::vector<size_t> widened;

  bool is_versioned = false;
  // Made up from the commit if the change carries none, and then of use only where the rows differ.
  Version version;
  bool is_stamped = false;
  // In a loop, a change without a version has left none at its source, where every rival therefore beats it.
  bool is_in_loop = false;
  bool is_bare_tombstone = false;
  std::optional<Version> stored;
  // The target's own name, for a row that has no version.
  std::string site;
};

// What to do about it.
struct Verdict {
  enum class Action { none, insert, update, erase, fail };

  Action action = Action::none;
  // For a write: the columns that take the change's value, and the counters that take a value of their own.
  std::vector<size_t> taken;
  std::vector<std::pair<size_t, OwnedRow>> sums;
  bool stores_version = false;

  // Set if there was a conflict.
  std::optional<ConflictKind> kind;
  Method method = Method::error;
  // Whether any of the change, and any of the target's row, gave way.
  bool change_lost = false;
  bool target_lost = false;
  // For people.
  std::string why;
};

// The whole of docs/conflicts.md, except for constraints. It depends on nothing but its arguments.
Verdict decide(const TableSchema& table, const Policy& policy, const Situation& situation);

}  // namespace tandem
