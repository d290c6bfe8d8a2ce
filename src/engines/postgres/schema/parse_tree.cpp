#include "engines/postgres/schema/parse_tree.h"

#include <pg_query.h>

#include <span>

namespace tandem::postgres {

std::optional<nlohmann::json> parse_tree(const std::string& statement) {
  const PgQueryParseResult result = pg_query_parse(statement.c_str());
  nlohmann::json tree;
  if (result.error == nullptr) tree = nlohmann::json::parse(result.parse_tree, nullptr, false);
  pg_query_free_parse_result(result);
  if (!tree.is_object()) return std::nullopt;
  return tree;
}

std::vector<std::string_view> split_statements(const std::string& script) {
  const PgQuerySplitResult result = pg_query_split_with_scanner(script.c_str());
  std::vector<std::string_view> statements;
  statements.reserve(result.n_stmts);
  for (const PgQuerySplitStmt* one : std::span(result.stmts, result.n_stmts))
    statements.push_back(std::string_view(script).substr(one->stmt_location, one->stmt_len));
  pg_query_free_split_result(result);
  return statements;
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
