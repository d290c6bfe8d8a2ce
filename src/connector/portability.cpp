#include "connector/portability.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/sql_tokens.h"
#include "base/text.h"
#include "model/decimal.h"

namespace tandem {

Definition portable_part(const Definition& part, ObjectKind kind) {
  Definition portable = part;
  portable.kind = kind;
  portable.id += fmt::format(" {}", name_of(kind));
  portable.facts.clear();
  return portable;
}

std::optional<Definition> portable_default(const Definition& part, std::string_view expression) {
  std::vector<SqlToken> tokens = tokenize_sql(expression, SqlFlavour::standard);
  const auto cast = std::ranges::find(tokens, ":", &SqlToken::text);
  const auto is_operator = [](const SqlToken& token) { return token.text.find_first_of("+-*/|'") == 0; };
  if (std::any_of(cast, tokens.end(), is_operator)) return std::nullopt;
  tokens.erase(cast, tokens.end());
  std::erase_if(tokens,
                [](const SqlToken& token) { return token.is("(") || token.is(")") || token.is("_utf8mb4"); });
  if (tokens.empty()) return std::nullopt;

  Definition portable = portable_part(part, ObjectKind::default_value);
  const std::string text = ascii_lower(join(tokens, "", [](const SqlToken& token) { return token.text; }));
  if (tokens.size() == 1 && text.starts_with('\'')) {
    portable.facts["value"] = tokens.front().unquoted();
  } else if (Decimal::parse_scientific(text) || text == "true" || text == "false") {
    portable.facts["value"] = text == "true" ? "1" : (text == "false" ? "0" : text);
  } else if (text == "now" || (tokens.front().is("current_timestamp") && tokens.size() <= 2)) {
    portable.facts["now"] = "yes";
  } else {
    return std::nullopt;
  }
  return portable;
}

std::vector<Definition> portable_column(const Definition& part, const PortableColumn& column) {
  std::vector<Definition> parts = {portable_part(part, ObjectKind::column)};
  auto& facts = parts.front().facts = {{"type", column.type.encode()}, {"number", part.fact("number")}};
  const auto default_value = portable_default(part, column.default_value);
  if (default_value && default_value->has("value")) {
    facts["first_value"] = default_value->fact("value");
  } else if (column.never_null || column.is_numbered || !column.default_value.empty()) {
    facts["first_unknown"] = "yes";
  }
  if (default_value) parts.push_back(*default_value);
  if (column.never_null) parts.push_back(portable_part(part, ObjectKind::not_null));
  if (column.is_numbered) parts.push_back(portable_part(part, ObjectKind::sequence));
  return parts;
}

Definition portable_index(const Definition& part, const std::vector<std::string>& columns, bool is_unique,
                          bool is_primary) {
  Definition index = portable_part(part, ObjectKind::index);
  for (size_t place = 0; place < columns.size(); ++place) {
    index.facts[fmt::format("column.{:02}", place)] = columns[place];
  }
  if (is_unique) index.facts["unique"] = "yes";
  if (is_primary) index.facts["primary"] = "yes";
  return index;
}

}  // namespace tandem
