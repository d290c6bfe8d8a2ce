#pragma once

#include <deque>
#include <optional>

#include "goldengate/groups.h"

namespace tandem::goldengate {

// One flow of a group, with the one whose trail it reads.
struct Hop {
  const Hop& first() const { return before == nullptr ? *this : before->first(); }
  bool is_replicat() const { return group->kind == Group::Kind::replicat; }

  const Group* group = nullptr;
  const Flow* flow = nullptr;
  // Null for an Extract, and if the file of that group was not given.
  const Hop* before = nullptr;
  // The line for which all of its tables are held back.
  std::optional<Place> held_back_by;
};

// Parameter files do not say which trail a pump or a Replicat reads: this works it out. The hops view
// the installation, and each comes after the one that it reads.
std::deque<Hop> link_groups(Installation& installation, ImportNotes& notes);

// Whether a pump passes on, unchanged, all that `reader` takes from it.
bool is_transparent(const Hop& pump, const Flow& reader);

}  // namespace tandem::goldengate
