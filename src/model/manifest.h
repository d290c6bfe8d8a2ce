#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "model/placement.h"
#include "model/position.h"
#include "model/table_schema.h"

namespace tandem {

// What a table pattern is matched against.
struct TableAliases {
  // The table's own name and, for a partition, those of the tables that it is part of.
  std::vector<std::string> qualified;
  // The same names without the schema, for tables in the engine's default schema.
  std::vector<std::string> bare;

  void encode(std::string& out) const;
  static TableAliases decode(ByteReader& in) { return {in.strings(), in.strings()}; }
  friend bool operator==(const TableAliases&, const TableAliases&) = default;
};

// The aliases of a table that is not a partition.
TableAliases plain_aliases(const TableName& table);

struct StoredTable {
  TableSchema schema;
  TableAliases aliases;

  friend bool operator==(const StoredTable&, const StoredTable&) = default;
};

struct CapturedTable {
  TableSchema schema;
  TableAliases aliases;
  // Changes each time that a table of this name joins the capture. Tandem must not replace the rows that a
  // target has from an earlier membership.
  uint64_t membership = 0;
  // Changes whenever the trail may have missed changes to the table, which then needs a new copy.
  uint64_t revision = 0;

  // The table's name, definition and revision have not changed since this position.
  Position as_of;
  // `logging` identifies one unbroken period of logging the table. `shape` is a digest of its columns.
  uint64_t logging = 0;
  uint64_t shape = 0;
  // The table as it is on the source. Set only if the capture maps it.
  std::optional<StoredTable> stored;
  RuleDigest rules;
  // Up to this position the trail may lack the table's changes, since their columns could not be identified.
  Position may_lack_changes_through;

  const TableSchema& stored_schema() const { return stored ? stored->schema : schema; }
  const TableAliases& stored_aliases() const { return stored ? stored->aliases : aliases; }

  friend bool operator==(const CapturedTable&, const CapturedTable&) = default;
};

// The value of `as_of` while the schema changes that produced the table have yet to be logged.
constexpr Position not_logged_yet{std::numeric_limits<uint64_t>::max()};

uint64_t shape_of(const TableSchema& table, uint64_t columns_ever);

// A partition that has been dropped or detached. Its earlier changes still go by its parents' names.
struct FormerPartition {
  TableName name;
  TableAliases aliases;
  // The partition had left its parent by this position.
  Position until;

  friend bool operator==(const FormerPartition&, const FormerPartition&) = default;
};

// The tables whose changes flow into a trail now.
struct Manifest {
  std::vector<CapturedTable> tables;
  // Whether the trail has each change to a table's columns before any row in the new shape.
  bool has_ddl_in_order = true;
  // Oldest first.
  std::vector<FormerPartition> former_partitions;

  const CapturedTable* find(const TableName& name) const;
  // By id or, if no table has that id, by name.
  const CapturedTable* find(uint64_t id, const TableName& name) const;
  // The same, by the table's name on the source.
  const CapturedTable* find_stored(uint64_t id, const TableName& name) const;
  // Also for a table that is no longer captured.
  TableAliases aliases_of(const TableName& name) const;
  // The aliases that apply to a change at that position, when the table may still have been a partition.
  TableAliases aliases_at(const TableName& name, Position position) const;
  // Keeps those former partitions of `previous` whose changes may still be in a trail that begins at
  // `trail_start`, and adds the partitions that have left since. `now` is called only if any has left.
  void succeed(const Manifest& previous, Position trail_start, const std::function<Position()>& now);

  std::string encode() const;
  static Manifest decode(ByteReader& in);

  friend bool operator==(const Manifest&, const Manifest&) = default;
};

}  // namespace tandem
