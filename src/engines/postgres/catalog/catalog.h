// engines/postgres/catalog/ reads the system catalogs. Start here for tables, keys and types; definitions.h
// describes whole schemas, and owner_code.h runs a table's functions safely.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// An SQL condition on `n`, a row of pg_namespace.
constexpr std::string_view is_user_schema =
    "n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'tandem')";
// An SQL condition on `c`, a row of pg_class: writing to it would set off triggers, rules or key checks.
constexpr std::string_view has_side_effects = R"(
  (c.relhasrules OR EXISTS (SELECT FROM pg_trigger g WHERE g.tgrelid = c.oid AND g.tgenabled IN ('O', 'A')
                            AND g.tgfoid <> 'unique_key_recheck'::regproc AND g.tgname !~ '^_tandem_')))";

// An SQL condition on `a`, a row of pg_attribute. From 18 on, older rows may break a NOT NULL.
constexpr std::string_view is_never_null = R"(
  (a.attnotnull AND NOT EXISTS (
    SELECT FROM pg_constraint WHERE conrelid = a.attrelid AND contype = 'n' AND NOT convalidated AND conkey[1] = a.attnum OFFSET 0)))";

// An SQL condition on `i`, a row of pg_index: the server would accept it as a replica identity, and it has no
// generated column, which most versions do not log.
inline const std::string identifies_rows = R"(
  i.indisunique AND NOT i.indisexclusion AND i.indimmediate AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
  AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
                    AND (a.attgenerated <> '' OR NOT )" +
                                           std::string(is_never_null) + ") OFFSET 0)";

// A join that adds `k`, the index that best identifies the rows of `c`, a row of pg_class.
inline const std::string join_key = R"(
  LEFT JOIN LATERAL (
    SELECT i.indkey[0:i.indnkeyatts - 1] AS columns,
           i.indisreplident AND c.relreplident = 'i' OR i.indisprimary AND c.relreplident = 'd' AS is_identity,
           i.indexrelid AS index
    FROM pg_index i WHERE i.indrelid = c.oid AND )" +
                                    identifies_rows + R"(
    ORDER BY 2 DESC, i.indisprimary DESC, i.indnkeyatts, i.indexrelid LIMIT 1) k ON true)";

// A join that adds `base`: a domain's underlying type, and NULL for other types. `type` is SQL for an oid.
std::string join_domain_base(std::string_view type);

void add_alias(TableAliases& aliases, const TableName& name);

// From a result with a schema and a name in each row.
std::vector<TableName> names_in(const Result& found);
// As SourceCatalog::filled_views().
std::vector<TableName> list_filled_views(Connection& connection);

// Identifies the database. Its physical standbys and restored physical backups have the same id.
std::string lineage(Connection& connection);

// Reads the catalog only, and locks no table.
std::vector<SourceTable> list_tables(Connection& connection);

// What pgoutput does not say about a table, and the catalog must.
struct TableFacts {
  std::vector<std::string> key;
  std::vector<std::string> generated_columns;
  // Its rows are not replicated, since the extension fills the table on the target too.
  bool belongs_to_extension = false;
};

// Empty for a table that has been dropped.
TableFacts read_table_facts(Connection& connection, uint32_t table_oid);

// A column of that type. The caller sets the name.
Column describe_type(Connection& connection, uint32_t type_oid, int32_t modifier);

}  // namespace tandem::postgres
