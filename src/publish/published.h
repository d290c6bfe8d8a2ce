#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/manifest.h"
#include "model/position.h"
#include "publish/event_outlet.h"

namespace tandem {

// What a publisher has sent, as its bookmark holds it.
struct Published {
  // Nothing for an empty bookmark.
  static std::optional<Published> decode(const Bookmark& bookmark);
  Bookmark encode() const;

  // `revisions` also holds, under these keys, the two digests of a table's rules, and the membership of the
  // first table whose rows are in its topic.
  static uint64_t rules_key(const CapturedTable& table) { return ~table.membership; }
  static uint64_t effect_key(const CapturedTable& table) { return ~table.membership ^ 1; }
  static uint64_t topic_key(const CapturedTable& table) {
    return checksum(table.schema.name.to_string()) >> 16;
  }
  static bool is_topic_key(uint64_t key) { return key >> 48 == 0; }

  uint64_t trail_id = 0;
  Position position;
  // How many changes of the next transaction are sent already, if it was too long for one Kafka transaction.
  uint64_t further_changes = 0;
  // By membership: the revision of each table whose snapshot was published, or was not wanted.
  std::map<uint64_t, uint64_t> revisions;
};

}  // namespace tandem
