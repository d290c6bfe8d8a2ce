#include "engines/postgres/schema/dump_facts.h"

#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/catalog/owner_code.h"
#include "engines/postgres/installed/replica_identity.h"

namespace tandem::postgres {
namespace {

std::set<int64_t> oids_in(const Result& found) {
  std::set<int64_t> oids;
  for (int row = 0; row < found.rows(); ++row) oids.insert(found.number(row, 0));
  return oids;
}

constexpr std::string_view column_orders_query = R"(
  SELECT child, concat('CREATE TABLE {0} (', string_agg(concat(quote_ident(a.attname), ' ', format_type(a.atttypid, a.atttypmod),
      ' COLLATE ' || nullif(a.attcollation, 0)::regcollation, ' GENERATED ALWAYS AS (' || generation), ', ' ORDER BY a.attnum), ');',
    string_agg(format('ALTER TABLE {0} ALTER %I SET STORAGE %s;', a.attname,
      CASE storage WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END), '') FILTER (WHERE place IS NOT NULL))
  FROM (SELECT DISTINCT inhrelid FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid AND NOT relispartition) children(child)
  JOIN pg_attribute a ON a.attrelid = child AND a.attnum > 0 AND NOT a.attisdropped
  LEFT JOIN LATERAL (
    SELECT inhseqno * 2000 + p.attnum, p.attstorage, pg_get_expr(adbin, adrelid) || CASE p.attgenerated WHEN 's' THEN ') STORED' WHEN 'v' THEN ') VIRTUAL' END
    FROM pg_inherits JOIN pg_attribute p ON p.attrelid = inhparent AND p.attname = a.attname LEFT JOIN pg_attrdef ON (adrelid, adnum) = (p.attrelid, p.attnum)
    WHERE inhrelid = child ORDER BY 1 LIMIT 1) inherited(place, storage, generation) ON true
  GROUP BY child HAVING array_agg(a.attnum ORDER BY a.attnum) <> array_agg(a.attnum ORDER BY place, a.attnum))";

}  // namespace

DumpFacts read_dump_facts(Connection& connection, const std::string& tables) {
  DumpFacts facts;
  // pg_dump lists an index that backs a constraint under the constraint's oid.
  facts.keys = oids_in(connection.query(fmt::format(R"(
    SELECT coalesce((SELECT oid FROM pg_constraint WHERE conrelid = c.oid AND conindid = k.index AND contype IN ('p', 'u')), k.index)
    FROM unnest($1::oid[]) chosen JOIN pg_class c ON c.oid = chosen {} WHERE k.index IS NOT NULL)",
                                                    join_key),
                                        {tables}));
  facts.early_indexes = oids_in(connection.execute(fmt::format(R"(
    SELECT indexrelid FROM pg_index JOIN pg_class c ON c.oid = indrelid AND relkind = 'r' AND NOT relispartition, concat(indexprs, indpred) tree
    WHERE NOT indisunique AND tree <> '' AND {} AND NOT {})",
                                                               calls_code("tree"), reads_tables("tree"))));
  facts.security_definers = oids_in(connection.execute("SELECT oid FROM pg_proc WHERE prosecdef"));
  facts.filled_views =
      oids_in(connection.execute("SELECT oid FROM pg_class WHERE relkind = 'm' AND relispopulated"));

  const Result checks = connection.execute(fmt::format(R"(
    SELECT conrelid, quote_ident(conname), CASE WHEN conislocal THEN pg_get_constraintdef(oid) END FROM pg_constraint
    WHERE contype = 'c' AND conrelid <> 0 AND convalidated AND {})",
                                                       reads_tables("conbin")));
  for (int row = 0; row < checks.rows(); ++row) {
    facts.late_checks.insert({checks.number(row, 0), {checks.text(row, 1), checks.text(row, 2)}});
  }
  const Result orders = connection.execute(fmt::format(column_orders_query, column_order_table));
  for (int row = 0; row < orders.rows(); ++row)
    facts.column_orders[orders.number(row, 0)] = orders.text(row, 1);
  for (const ChangedIdentity& identity : changed_identities(connection, std::nullopt)) {
    facts.identities[identity.table] = identity.original;
  }
  return facts;
}

}  // namespace tandem::postgres
