#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/table_schema.h"

namespace tandem {

// What a table pattern is matched against.
struct TableAliases {
  // The table's own name and, for a partition, those of the tables that it is part of.
  std::vector<std::string> qualified;
  // The same without the schema, for those in the engine's default schema.
  std::vector<std::string> bare;

  friend bool operator==(const TableAliases&, const TableAliases&) = default;
};

struct CapturedTable {
  TableSchema schema;
  TableAliases aliases;
  // Differs each time that a table of this name joins a capture. The target's rows from an earlier
  // membership are not Tandem's to replace.
  uint64_t membership = 0;
  // Differs whenever the trail may have missed something of the table, so that it needs a new copy.
  uint64_t revision = 0;

  friend bool operator==(const CapturedTable&, const CapturedTable&) = default;
};

// `logging` is the engine's number for one unbroken stretch of logging the table. Changing a column can
// rewrite rows without logging them, so that makes a new revision too.
uint64_t revision_of(const TableSchema& table, uint64_t logging);

// The tables whose changes flow into a trail now.
struct Manifest {
  std::vector<CapturedTable> tables;

  const CapturedTable* find(const TableName& name) const;
  // Also for a table that is no longer captured.
  TableAliases aliases_of(const TableName& name) const;

  std::string encode() const;
  static Manifest decode(ByteReader& in);

  friend bool operator==(const Manifest&, const Manifest&) = default;
};

}  // namespace tandem
