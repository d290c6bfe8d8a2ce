#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "model/manifest.h"
#include "model/position.h"
#include "model/table_schema.h"

namespace tandem {

// What an apply does about the rows that the source held before capture began.
enum class CopyMode { if_empty, replace, none };

// Both ends are included.
struct KeyRange {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  friend bool operator==(const KeyRange&, const KeyRange&) = default;
};

struct CopiedRange {
  KeyRange keys;
  Position position;

  friend bool operator==(const CopiedRange&, const CopiedRange&) = default;
};

// How far the copy of one table has come, and the positions at which its rows stand. It is stored on
// the target, in the same transactions as those rows.
struct TableCopy {
  TableName name;
  // The database that the rows come from.
  std::string origin;
  // The captured table's values when the copy began. 0 means: adopt the next value seen.
  uint64_t table_id = 0;
  uint64_t membership = 0;
  uint64_t revision = 0;

  // The rows go to a staging table, and replace the table's own once they have caught up.
  bool staged = false;
  bool loaded = false;
  // Every row is at this position or later. While `loaded` is false, it is set only if the table has the rows
  // of the table that it replaced.
  Position position;
  // The finished ranges of an integer key, in key order. Each may be newer than `position`.
  std::vector<CopiedRange> ranges;

  // As in CapturedTable.
  Position as_of;
  // The target's table has the schema changes up to here.
  Position defined_at;
  // A schema change has rewritten the table's rows or, if `loaded` is false, has created the table.
  bool needs_copy = false;
  // What rules are matched against, even once the source no longer has the table.
  TableAliases aliases;
  Placement placement;

  const TableName& target() const { return placement.target; }

  bool is_live() const { return loaded && !staged && !needs_copy; }
  // The name under which origin progress is kept: the target table's, plus the shard key's values.
  TableName tracked_as() const;
  Position position_of_key(int64_t key) const;
  Position newest_position() const;

  // Without the ranges, which are stored one by one as they finish.
  std::string encode() const;
  static TableCopy decode(ByteReader& in);
};

}  // namespace tandem
