#include "connector/viewer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace tandem {

bool can_find_by(Row key) {
  return !key.empty() &&
         std::ranges::all_of(key, [](const Value& value) { return value.is_sent() && !value.is_null(); });
}

std::string term_of(const Column& column) {
  return column.expression.empty() ? enquote(column.name, '"') : fmt::format("({}\n)", column.expression);
}

TableSchema key_shape_of(const TableSchema& table) {
  TableSchema shape{.name = table.name};
  for (const size_t column : table.key) shape.columns.push_back(table.columns[column]);
  return shape;
}

std::string write_statement(const Dialect& dialect, const TableSchema& table, Row before, Row after) {
  const auto name_of = [](const Column& column) { return enquote(column.name, '"'); };
  if (before.empty()) {
    size_t column = 0;
    return fmt::format(
        "INSERT INTO {} ({}){} VALUES ({});", dialect.table, join(table.columns, ", ", name_of),
        dialect.insert_clause,
        join(after, ", ", [&](const Value& value) { return dialect.literal(column++, value); }));
  }
  std::vector<std::string> terms;
  std::vector<std::string> assignments;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const bool in_key = std::ranges::count(table.key, column) > 0;
    if (before[column].is_sent()) {
      terms.push_back(dialect.has_value(column, before[column]));
    }
    if (!after.empty() && after[column].is_sent() && !in_key) {
      assignments.push_back(
          fmt::format("{} = {}", name_of(table.columns[column]), dialect.literal(column, after[column])));
    }
  }
  std::string condition = join(terms, " AND ");
  if (table.key.empty() || table.key_is_substitute) condition = dialect.only_one(condition);
  if (after.empty()) return fmt::format("DELETE FROM {} WHERE {};", dialect.table, condition);
  return fmt::format("UPDATE {} SET {} WHERE {};", dialect.table, join(assignments, ", "), condition);
}

}  // namespace tandem
