#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connector/portability.h"
#include "connector/schema_reader.h"

// Compares two schemas that have been read. It asks no database.
namespace tandem {

// A difference, with what it takes to judge and to repair it.
struct Mismatch {
  // Whether a change to something of that name could be its cause.
  bool involves(const std::string& name) const;
  bool is_only_behind() const {
    return difference.differs_in(behind_rows_fact) && difference.attributes.size() == 1;
  }

  SchemaDifference difference;
  std::optional<Definition> wanted;
  std::optional<Definition> found;
  // Of a table or view that is missing.
  std::vector<Definition> parts;
  // On the source, before any map.
  std::string source_name;
};

// What the target should have of the source.
struct SchemaExpectation {
  // What a definition becomes on the target. Nothing if it is not replicated.
  std::function<std::vector<Definition>(const Definition&)> map = [](const Definition& object) {
    return std::vector{object};
  };
  // Whether others write that table of the target's too, so that only its columns count.
  std::function<bool(const Definition&)> is_merged = [](const Definition&) { return false; };
  // Of what only the target has, and what belongs to no table: everything, or only that in the schemas of the
  // tables, or nothing.
  enum class Reach { database, schemas, tables } reach = Reach::database;
  // Otherwise each side numbers its rows in its own way.
  bool shares_sequences = true;
};

// How one side's definitions are told to another engine.
struct PortableSide {
  const Portability& portability;
  std::function<TableName(const TableName&)> name_on_target;
};

struct SchemaDiff {
  uint64_t objects = 0;
  // In the order of their names.
  std::vector<Mismatch> mismatches;
};

// For two servers of one dialect.
SchemaDiff diff_schemas(const std::vector<Definition>& source, std::vector<Definition> target,
                        const SchemaExpectation& expected, const SchemaReader& judge, int oldest_version);
// For others: what any engine can have is compared by its meaning, and the rest by its name.
SchemaDiff diff_portable_schemas(const std::vector<Definition>& source, const std::vector<Definition>& target,
                                 const SchemaExpectation& expected, const PortableSide& from,
                                 const PortableSide& to);

}  // namespace tandem
