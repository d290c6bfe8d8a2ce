#pragma once

#include <deque>
#include <optional>

#include "goldengate/groups.h"

namespace tandem::goldengate {

// One flow of a group, linked to the flow whose trail it reads.
struct Hop {
  const Hop& first() const { return before == nullptr ? *this : before->first(); }
  bool is_replicat() const { return group->kind == Group::Kind::replicat; }

  const Group* group = nullptr;
  const Flow* flow = nullptr;
  // Null for an Extract, and if the file of the group that writes the trail was not given.
  const Hop* before = nullptr;
  // The line that caused all the hop's tables to be held back.
  std::optional<Place> held_back_by;
};

// Works out which trail each pump and Replicat reads. The hops point into `installation`, and each comes
// after the hop that it reads.
std::deque<Hop> link_groups(Installation& installation, ImportNotes& notes);

// Whether a pump passes on, unchanged, all that `reader` takes from it.
bool is_transparent(const Hop& pump, const Flow& reader);

}  // namespace tandem::goldengate
