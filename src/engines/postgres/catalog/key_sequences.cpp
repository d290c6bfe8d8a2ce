#include "engines/postgres/catalog/key_sequences.h"

#include <fmt/format.h>

#include "engines/postgres/catalog/catalog.h"

namespace tandem::postgres {

// A partition's identity column uses the sequence of its root table.
std::vector<KeySequence> list_key_sequences(Connection& connection) {
  const Result found = connection.execute(fmt::format(R"(
    SELECT DISTINCT n.nspname, c.relname, a.attname, s.seqrelid::regclass::text, s.seqincrement,
           CASE WHEN s.seqincrement > 0 THEN s.seqmax ELSE s.seqmin END,
           has_sequence_privilege(s.seqrelid, 'SELECT'), s.seqstart
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_index i ON i.indrelid = c.oid AND i.indisunique
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
    JOIN pg_attribute top ON top.attrelid = coalesce(pg_partition_root(c.oid), c.oid) AND top.attname = a.attname
    CROSS JOIN LATERAL (
      SELECT d.refobjid FROM pg_attrdef f JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid
      WHERE f.adrelid = c.oid AND f.adnum = a.attnum AND d.refclassid = 'pg_class'::regclass
        AND pg_get_expr(f.adbin, f.adrelid) ~ '^\(?nextval\(''.*''::regclass\)(\)::\w+)?$'
      UNION SELECT d.objid FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.deptype = 'i'
        AND d.refclassid = 'pg_class'::regclass AND d.refobjid = top.attrelid AND d.refobjsubid = top.attnum) used(oid)
    JOIN pg_sequence s ON s.seqrelid = used.oid
    WHERE c.relkind = 'r' AND {} ORDER BY 1, 2, 3)",
                                                      is_user_schema));
  std::vector<KeySequence> sequences;
  for (int row = 0; row < found.rows(); ++row) {
    KeySequence sequence{.table = {found.text(row, 0), found.text(row, 1)},
                         .column = found.text(row, 2),
                         .name = found.text(row, 3),
                         .next = found.number(row, 7),
                         .step = found.number(row, 4),
                         .last = found.number(row, 5)};
    if (found.flag(row, 6)) {
      sequence.next = connection.execute("SELECT last_value FROM " + sequence.name).number();
    }
    sequences.push_back(std::move(sequence));
  }
  return sequences;
}

}  // namespace tandem::postgres
