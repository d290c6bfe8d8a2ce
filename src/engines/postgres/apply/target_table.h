#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connector/table_writer.h"
#include "engines/postgres/catalog/owner_code.h"
#include "engines/postgres/client/binary_values.h"
#include "engines/postgres/client/pipeline.h"

namespace tandem::postgres {

// A table on the target, matched up with one source schema. Names and types are ready for SQL.
struct TargetTable {
  struct Column {
    std::string name;
    // Without its modifier: an explicit cast would cut a value short where an assignment refuses it.
    std::string type;
    std::string full_type;
    // `type` and `full_type` with a domain replaced by its base type. For comparing, where a domain's
    // operators and constraints are only in the way.
    std::string base_type;
    std::string full_base_type;
    // GENERATED ALWAYS AS IDENTITY, which no UPDATE can set.
    bool always_identity = false;
    BinaryType binary = BinaryType::none;
    int64_t type_oid = 0;
    // A string type with no user-defined cast to this column's type. Such a cast would replace the input
    // function.
    std::string plain_string_type;
  };

  struct IndexColumn {
    size_t column = 0;
    // The index's own operator, which for an extension's type is not on the search path.
    std::string equals;
  };

  // For one of the layout's unchecked constraints.
  struct Check {
    // A query that takes an array for each column, and selects the indexes of the values that violate it.
    std::string violations;
    // A query that returns a row if any child lacks its parent. Only for a foreign key.
    std::string orphans;
  };

  TableSchema source;
  TableName name;
  // The name, after ONLY unless the table is partitioned.
  std::string scanned;
  // One for each column of the source.
  std::vector<Column> columns;
  // The stored columns that the source does not have.
  std::vector<std::string> other_columns;
  TableLayout layout;
  // The key's index or, without a key, the one that narrows a search best. May be empty.
  std::vector<IndexColumn> lookup;
  bool lookup_is_unique = false;
  // For each of the layout's unique keys.
  std::vector<std::vector<IndexColumn>> unique_lookups;
  std::vector<Check> checks;
  bool can_truncate = false;
  // Set if writing to the table runs its owner's functions.
  std::optional<OwnerCode> code;
};

// Nothing if there is no such table. Needs no privilege.
std::optional<int64_t> find_table(Connection& connection, const TableName& name);

// A query for every table. tables_in() turns its result into oids by name.
constexpr const char* table_list_query =
    "SELECT nspname, relname, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE "
    "relkind IN ('r', 'p', 'f')";
std::map<TableName, int64_t> tables_in(const Result& list);

// As TargetTables::describe().
std::optional<TableSchema> describe_table(Connection& connection, const TableName& name);
// The rows of a result that has the columns of `table`.
std::vector<OwnedRow> rows_in(const TableSchema& table, const Result& found);

struct TableAnswers {
  std::shared_ptr<const Result> facts, columns, indexes;
};
// Queues the catalog queries that bind_table() begins with, so that a prefetch can send them early.
TableAnswers ask_about_table(Pipeline& pipeline, const TableName& destination);
// As TargetTables::open_table(). `is_replica` says whether the session has triggers switched off.
TargetTable bind_table(Pipeline& pipeline, const TableSchema& source, const TableName& destination, Use use,
                       bool is_replica);

Error side_effects_error(const Connection& connection, const TableName& table);

// Whether `target_type` either keeps each value of the source's type unchanged or refuses it, and never
// rounds.
bool holds_exactly(const Column& source, const std::string& target_type);

}  // namespace tandem::postgres
