#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/position.h"
#include "publish/event_outlet.h"

namespace tandem {

// What a publisher has sent, as its bookmark holds it.
struct Published {
  // Nothing for an empty bookmark.
  static std::optional<Published> decode(const Bookmark& bookmark);
  Bookmark encode() const;

  uint64_t trail_id = 0;
  Position position;
  // Of the next transaction, which was too long for one of Kafka's.
  uint64_t further_changes = 0;
  // By membership: the revision of each table whose rows were read, or were not wanted.
  std::map<uint64_t, uint64_t> revisions;
};

}  // namespace tandem
