#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "model/position.h"

namespace tandem {

// Where a transaction comes from. Databases are named by the ids of the captures that read them: a
// restored backup shares every other name with its source, and a position means something only in one
// capture's log.
struct Provenance {
  // The database in which the transaction began. Empty for the trail's own source; the members before `tag`
  // are then unset too.
  std::string origin;
  // The first and the last of the origin's transactions that this transaction combines.
  Position first;
  Position last;
  // The oldest of the origin's transactions that is parked on the way, and so may come later.
  std::optional<Position> held_back;
  // Up to here, a database on the way does not pass on all of the origin's transactions: it got them by a
  // copy, or gave some up.
  Position gaps_through;
  // The databases that the transaction has passed through since its origin.
  std::vector<std::string> route;
  // It holds rows that Tandem copied, rather than changes.
  bool is_copy = false;

  std::string tag;
  // Who made it, and whatever else was noted for auditing.
  std::map<std::string, std::string> attributes;

  bool is_forwarded() const { return !origin.empty(); }
  bool is_empty() const { return origin.empty() && tag.empty() && attributes.empty(); }
  // For people, with a leading comma. Empty if there is nothing to tell.
  std::string describe() const;

  std::string encode() const;
  static Provenance decode(ByteReader& in);
  // Reads the `note` that an apply wrote with its transaction. The note is empty for a copy.
  static Provenance of_applied(const std::string& capture_id, std::string_view note);

  friend bool operator==(const Provenance&, const Provenance&) = default;
};

}  // namespace tandem
