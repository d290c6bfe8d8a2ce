#include "engines/postgres/catalog/loose_keys.h"

#include <fmt/format.h>

#include "base/text.h"
#include "engines/postgres/client/sql.h"

namespace tandem::postgres {

// Texts are folded to their hashes: the server offers no other normal form for a type or a collation.
std::vector<LooseKey> read_loose_keys(Connection& connection, const TableName& table) {
  const Result parts = connection.query(R"(
    SELECT indexrelid, attname, CASE WHEN NOT collisdeterministic OR typname IN ('citext', 'bpchar')
                                     THEN format('%I.%I COLLATE %s', nspname, typname, c.oid::regcollation) END
    FROM pg_index, generate_series(0, indnkeyatts - 1) part JOIN LATERAL (SELECT * FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[part]) a ON true
    JOIN pg_type t ON t.oid = atttypid JOIN pg_namespace n ON n.oid = typnamespace LEFT JOIN LATERAL (SELECT * FROM pg_collation WHERE oid = indcollation[part]) c ON true
    WHERE indrelid = to_regclass($1) AND indisunique AND indpred IS NULL AND indexprs IS NULL ORDER BY indexrelid, part)",
                                        {identifier(table)});
  std::vector<LooseKey> keys;
  for (int row = 0; row < parts.rows(); ++row) {
    if (row == 0 || parts.view(row, 0) != parts.view(row - 1, 0)) keys.emplace_back();
    LooseKey::Part& part = keys.back().parts.emplace_back(LooseKey::Part{parts.text(row, 1)});
    if (parts.is_null(row, 2)) continue;
    part.fold = [&connection, type = parts.text(row, 2)](const std::vector<std::string>& texts) {
      return connection
          .execute(fmt::format("SELECT concat(hash_array_extended(one, 0), ' ', hash_array_extended(one, 1)) "
                               "FROM unnest(ARRAY[{}]) WITH ORDINALITY texts(text, place), "
                               "LATERAL (SELECT ARRAY[text::{}] AS one) typed ORDER BY place",
                               join(texts, ",", literal), type))
          .first_column();
    };
  }
  return keys;
}

}  // namespace tandem::postgres
