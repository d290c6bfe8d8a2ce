#include "engines/postgres/schema/parse_tree.h"

#include <pg_query.h>

namespace tandem::postgres {

std::optional<nlohmann::json> parse_tree(const std::string& statement) {
  const PgQueryParseResult result = pg_query_parse(statement.c_str());
  nlohmann::json tree;
  if (result.error == nullptr) tree = nlohmann::json::parse(result.parse_tree, nullptr, false);
  pg_query_free_parse_result(result);
  if (!tree.is_object()) return std::nullopt;
  return tree;
}

std::optional<std::string_view> opening_for(const Definition& object, std::string_view fact) {
  if (fact == "query") return "";
  if (fact == "expression" || fact == "default") return "SELECT ";
  if (fact == "partition_by") return "CREATE TABLE t () PARTITION BY ";
  if (fact.starts_with("check.")) return "ALTER TABLE t ADD ";
  if (fact != "definition") return std::nullopt;
  switch (object.kind) {
    case ObjectKind::constraint: return "ALTER TABLE t ADD ";
    case ObjectKind::index: return "CREATE INDEX ON t ";
    case ObjectKind::policy: return "CREATE POLICY p ON t ";
    default: return "";
  }
}

}  // namespace tandem::postgres
