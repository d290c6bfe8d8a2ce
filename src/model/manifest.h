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
  // The same without the schema, for those in the engine's default schema.
  std::vector<std::string> bare;

  void encode(std::string& out) const;
  static TableAliases decode(ByteReader& in) { return {in.strings(), in.strings()}; }
  friend bool operator==(const TableAliases&, const TableAliases&) = default;
};

// Of a table that is no partition.
TableAliases plain_aliases(const TableName& table);

struct StoredTable {
  TableSchema schema;
  TableAliases aliases;

  friend bool operator==(const StoredTable&, const StoredTable&) = default;
};

struct CapturedTable {
  TableSchema schema;
  TableAliases aliases;
  // Differs each time that a table of this name joins a capture. The target's rows from an earlier
  // membership are not Tandem's to replace.
  uint64_t membership = 0;
  // Differs whenever the trail may have missed something of the table, so that it needs a new copy.
  uint64_t revision = 0;

  // Its name, definition and revision have been like this since here, or earlier.
  Position as_of;
  // The engine's number for one unbroken stretch of logging the table, and for its columns.
  uint64_t logging = 0;
  uint64_t shape = 0;
  // As the source has it, if the capture maps it.
  std::optional<StoredTable> stored;
  RuleDigest rules;
  // Up to here the trail may lack its changes, since their columns could not be told for sure.
  Position blind_through;

  const TableSchema& stored_schema() const { return stored ? stored->schema : schema; }
  const TableAliases& stored_aliases() const { return stored ? stored->aliases : aliases; }

  friend bool operator==(const CapturedTable&, const CapturedTable&) = default;
};

// As `as_of`, while the schema changes that led to the table have yet to be logged.
constexpr Position not_logged_yet{std::numeric_limits<uint64_t>::max()};

uint64_t shape_of(const TableSchema& table, uint64_t columns_ever);

// A partition that has been dropped or detached. Its earlier changes still go by its parents' names.
struct FormerPartition {
  TableName name;
  TableAliases aliases;
  // It had left by here.
  Position until;

  friend bool operator==(const FormerPartition&, const FormerPartition&) = default;
};

// The tables whose changes flow into a trail now.
struct Manifest {
  std::vector<CapturedTable> tables;
  // The trail tells of a change to a table's columns before any row that has it.
  bool has_ddl_in_order = true;
  // Oldest first.
  std::vector<FormerPartition> former_partitions;

  const CapturedTable* find(const TableName& name) const;
  // By its id or else, if no table has that, by its name.
  const CapturedTable* find(uint64_t id, const TableName& name) const;
  // The same by the name that it has on the source.
  const CapturedTable* find_stored(uint64_t id, const TableName& name) const;
  // Also for a table that is no longer captured.
  TableAliases aliases_of(const TableName& name) const;
  // Those that count for a change at that position.
  TableAliases aliases_at(const TableName& name, Position position) const;
  // Takes over the former partitions of the manifest before it that a trail which begins at `trail_start` can
  // hold, and adds those that have left since. `now` is asked only if there are any.
  void succeed(const Manifest& previous, Position trail_start, const std::function<Position()>& now);

  std::string encode() const;
  static Manifest decode(ByteReader& in);

  friend bool operator==(const Manifest&, const Manifest&) = default;
};

}  // namespace tandem
