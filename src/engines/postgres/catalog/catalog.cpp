#include "engines/postgres/catalog/catalog.h"

#include <map>

#include "base/text.h"
#include "engines/postgres/client/values.h"

namespace tandem::postgres {
namespace {

void leave_out(SourceTable& table, std::string because, std::string fix = {}) {
  table.left_out_because = std::move(because);
  table.left_out_fix = std::move(fix);
}

void read_columns(Connection& connection, const std::map<int64_t, SourceTable*>& tables) {
  const Result columns =
      connection.execute(fmt::format(R"(
    SELECT c.oid, a.attname, coalesce(base, a.atttypid), format_type(a.atttypid, a.atttypmod), a.attnum = ANY (k.columns),
           a.attgenerated <> ''
    FROM (SELECT c.oid, k.columns FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace {}
          WHERE c.relkind = 'r' AND {} OFFSET 0) k
    JOIN pg_class c ON c.oid = k.oid
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    {}
    ORDER BY c.oid, a.attnum)",
                                     join_key, is_user_schema, join_domain_base("a.atttypid")));
  for (int row = 0; row < columns.rows(); ++row) {
    const auto table = tables.find(columns.number(row, 0));
    if (table == tables.end()) continue;
    TableSchema& schema = table->second->schema;
    if (columns.flag(row, 5)) {
      schema.generated.push_back(columns.text(row, 1));
      continue;
    }
    if (columns.flag(row, 4)) schema.key.push_back(schema.columns.size());
    schema.columns.push_back(
        {columns.text(row, 1), logical_type_of(columns.number(row, 2)), columns.text(row, 3)});
  }
}

void read_parents(Connection& connection, const std::map<int64_t, SourceTable*>& tables) {
  const Result parents = connection.execute(R"(
    SELECT inhrelid, nspname, p.relname FROM pg_inherits JOIN pg_class p ON p.oid = inhparent AND p.relkind = 'r'
    JOIN pg_namespace n ON n.oid = p.relnamespace ORDER BY inhseqno)");
  for (int row = 0; row < parents.rows(); ++row) {
    if (const auto table = tables.find(parents.number(row, 0)); table != tables.end()) {
      table->second->parents.push_back({parents.text(row, 1), parents.text(row, 2)});
    }
  }
}

void read_ancestors(Connection& connection, const std::map<int64_t, SourceTable*>& tables) {
  const Result ancestors = connection.execute(R"(
    WITH RECURSIVE up AS (
      SELECT inhrelid AS leaf, inhparent AS parent, 1 AS depth FROM pg_inherits
      JOIN pg_class ON oid = inhrelid AND relispartition AND relkind IN ('r', 'f')
      UNION ALL SELECT leaf, inhparent, depth + 1 FROM up JOIN pg_inherits ON inhrelid = parent)
    SELECT leaf, n.nspname, c.relname FROM up JOIN pg_class c ON c.oid = parent
    JOIN pg_namespace n ON n.oid = c.relnamespace ORDER BY depth)");
  for (int row = 0; row < ancestors.rows(); ++row) {
    if (const auto table = tables.find(ancestors.number(row, 0)); table != tables.end()) {
      add_alias(table->second->aliases,
                table->second->root.emplace(TableName{ancestors.text(row, 1), ancestors.text(row, 2)}));
    }
  }
}

}  // namespace

void add_alias(TableAliases& aliases, const TableName& name) {
  aliases.qualified.push_back(name.to_string());
  if (name.schema == "public") aliases.bare.push_back(name.name);
}

std::vector<TableName> names_in(const Result& found) {
  std::vector<TableName> names;
  names.reserve(found.rows());
  for (int row = 0; row < found.rows(); ++row) names.push_back({found.text(row, 0), found.text(row, 1)});
  return names;
}

std::vector<TableName> list_filled_views(Connection& connection) {
  return names_in(connection.execute(fmt::format(R"(
      WITH RECURSIVE reads AS (
        SELECT oid AS view, oid AS read, 0 AS depth FROM pg_class WHERE relkind = 'm' AND relispopulated
        UNION SELECT view, refobjid, depth + 1 FROM reads JOIN pg_rewrite w ON ev_class = read
          JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = w.oid AND refclassid = 'pg_class'::regclass AND refobjid <> read
          WHERE depth < 100)
      SELECT nspname, relname FROM reads JOIN pg_class c ON c.oid = view JOIN pg_namespace n ON n.oid = relnamespace
      WHERE {} GROUP BY 1, 2 ORDER BY max(depth), 1, 2)",
                                                 is_user_schema)));
}

std::string lineage(Connection& connection) {
  return connection
      .execute(R"(
      SELECT format('postgresql:%s:%s', system_identifier, oid)
      FROM pg_control_system(), pg_database WHERE datname = current_database())")
      .text();
}

std::vector<SourceTable> list_tables(Connection& connection) {
  connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  const Result found = connection.execute(fmt::format(R"(
    SELECT c.oid, n.nspname, c.relname, k.index IS NOT NULL AND c.relreplident <> 'f', {}, c.relkind = 'f', c.relpersistence = 'u',
           EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'),
           c.relrowsecurity AND c.relforcerowsecurity,
           EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion) AND indexrelid IS DISTINCT FROM k.index),
           EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f'),
           c.oid IN (SELECT unnest(extconfig) FROM pg_extension),
           (SELECT regexp_replace(extcondition[array_position(extconfig, c.oid)], '^\s*where\M', '', 'i') FROM pg_extension WHERE c.oid = ANY (extconfig))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace {}
    WHERE c.relkind IN ('r', 'f') AND {} ORDER BY n.nspname, c.relname)",
                                                      has_side_effects, join_key, is_user_schema));

  std::vector<SourceTable> tables(found.rows());
  std::map<int64_t, SourceTable*> by_oid;
  for (int row = 0; row < found.rows(); ++row) {
    SourceTable& table = tables[row];
    by_oid[found.number(row, 0)] = &table;
    table.schema.id = found.number(row, 0);
    table.schema.name = {found.text(row, 1), found.text(row, 2)};
    table.schema.before_image = found.flag(row, 3) ? BeforeImage::key : BeforeImage::all;
    table.has_side_effects = found.flag(row, 4);
    table.forces_row_security = found.flag(row, 8);
    table.has_second_unique_key = found.flag(row, 9);
    table.has_foreign_key = found.flag(row, 10);
    add_alias(table.aliases, table.schema.name);
    if (found.flag(row, 5)) leave_out(table, "it is a foreign table");
    if (found.flag(row, 6)) leave_out(table, "it is unlogged", "ALTER TABLE ... SET LOGGED");
    if (found.flag(row, 7)) leave_out(table, "it belongs to an extension, which fills it");
    if (found.flag(row, 7) ? found.flag(row, 11) : found.flag(row, 6))
      table.unlogged_rows = found.text(row, 12);
  }
  read_columns(connection, by_oid);
  read_ancestors(connection, by_oid);
  read_parents(connection, by_oid);
  connection.execute("COMMIT");

  for (SourceTable& table : tables) {
    if (table.schema.columns.empty()) table.unlogged_rows.reset();
    if (table.schema.columns.empty() && table.left_out_because.empty()) {
      leave_out(table, "it stores no columns");
    }
  }
  return tables;
}

TableFacts read_table_facts(Connection& connection, uint32_t table_oid) {
  const Result columns = connection.query(fmt::format(R"(
    SELECT a.attname, a.attnum = ANY (k.columns), a.attgenerated <> '',
           EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = $1 AND deptype = 'e') FROM pg_class c {}
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    WHERE c.oid = $1 ORDER BY a.attnum)",
                                                      join_key),
                                          {std::to_string(table_oid)});
  TableFacts facts{.belongs_to_extension = columns.rows() > 0 && columns.flag(0, 3)};
  for (int row = 0; row < columns.rows(); ++row) {
    if (columns.flag(row, 1)) facts.key.push_back(columns.text(row, 0));
    if (columns.flag(row, 2)) facts.generated_columns.push_back(columns.text(row, 0));
  }
  return facts;
}

std::string join_domain_base(std::string_view type) {
  return fmt::format(R"(LEFT JOIN LATERAL (
    WITH RECURSIVE chain(base, depth) AS (
      SELECT typbasetype, 1 FROM pg_type WHERE oid = {} AND typtype = 'd'
      UNION ALL SELECT (SELECT typbasetype FROM pg_type WHERE oid = base AND typtype = 'd'), depth + 1 FROM chain WHERE base IS NOT NULL)
    SELECT base FROM chain WHERE base IS NOT NULL ORDER BY depth DESC LIMIT 1) domains ON true)",
                     type);
}

Column describe_type(Connection& connection, uint32_t type_oid, int32_t modifier) {
  const Result type = connection.query(
      fmt::format("SELECT coalesce(base, own), format_type(own, $2) FROM (SELECT $1::oid) type(own) {}",
                  join_domain_base("own")),
      {std::to_string(type_oid), std::to_string(modifier)});
  return {.type = logical_type_of(type.number(0, 0)), .native_type = type.text(0, 1)};
}

}  // namespace tandem::postgres
