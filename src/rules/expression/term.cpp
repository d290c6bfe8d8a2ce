#include "rules/expression/term.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace tandem {
namespace {

// Evaluates a constant, which needs no row or transaction.
Datum value_of(const Term& term, Arena& arena) {
  const TransactionHeader none;
  return term.evaluate({arena, none});
}

SqlType common_type(const SqlType& a, const SqlType& b) {
  if (a.is_dynamic() || b.is_dynamic()) return a.is_dynamic() ? a : b;
  const auto has = [&](LogicalType logical) { return a.logical == logical || b.logical == logical; };
  if (a.logical == b.logical && a.name == b.name) return a;
  if (a.is_number() && b.is_number()) {
    return SqlType::plain(has(LogicalType::real) ? LogicalType::real : std::max(a.logical, b.logical));
  }
  if ((a.is_instant() && b.is_instant()) || (a.logical == b.logical && a.logical != LogicalType::other)) {
    return SqlType::plain(std::max(a.logical, b.logical));
  }
  throw usage_error(fmt::format("{} and {} do not go together", a.name, b.name),
                    "add a cast, such as ::text");
}

}  // namespace

Term Term::constant(const Datum& datum, SqlType type) {
  const auto text = std::make_shared<const std::string>(datum.text);
  Datum kept = datum;
  kept.text = *text;
  return {std::move(type), [kept, text](const Scope&) { return kept; }, true};
}

std::string Term::constant_text(std::string_view what) const {
  Arena arena;
  const Datum datum = is_constant ? value_of(*this, arena) : Datum();
  if (datum.is_null()) throw usage_error(fmt::format("{} must be a constant", what));
  return std::string(datum.as_text(arena));
}

Term Term::as(const SqlType& wanted) const {
  if (!is_untyped && (type.logical == wanted.logical || wanted.is_dynamic())) return *this;
  const SqlType plain = wanted.logical == LogicalType::other || wanted.logical == LogicalType::json
                            ? wanted
                            : SqlType::plain(wanted.logical);
  if (is_constant) {
    Arena arena;
    Datum datum = convert(value_of(*this, arena), plain, Conversion::cast, arena);
    if (wanted.is_padded()) datum.text = datum.text.substr(0, datum.text.find_last_not_of(' ') + 1);
    return constant(datum, plain);
  }
  return {plain, [plain, inner = evaluate](const Scope& scope) {
            return convert(inner(scope), plain, Conversion::cast, scope.arena);
          }};
}

SqlType unify(const std::vector<Term*>& terms) {
  std::optional<SqlType> type;
  for (const Term* term : terms) {
    if (!term->is_untyped) type = type ? common_type(*type, term->type) : term->type;
  }
  // Beside a date or a timestamp, a dynamically typed value is read as that type.
  const auto instant = std::ranges::find_if(terms, [](const Term* term) { return term->type.is_instant(); });
  SqlType common = instant != terms.end() && type->is_dynamic() ? (*instant)->type : type.value_or(SqlType());
  SqlType result = common;
  for (Term* term : terms) {
    if (term->is_untyped) result = term->as(common).type;
    // Typed numbers are not converted: an integer could lose digits as a real, and compare() takes mixed
    // kinds.
    if (term->is_untyped || !common.is_number()) *term = term->as(common);
  }
  return result;
}

Term strict(SqlType type, std::vector<Term> arguments, Computation compute) {
  constexpr size_t most_arguments = 4;
  TANDEM_ASSERT(arguments.size() <= most_arguments);
  return {std::move(type),
          [arguments = std::move(arguments), compute = std::move(compute)](const Scope& scope) {
            std::array<Datum, most_arguments> values;
            for (size_t at = 0; at < arguments.size(); ++at) {
              values[at] = arguments[at].evaluate(scope);
              if (values[at].is_null()) return Datum();
            }
            return compute({values.data(), arguments.size()}, scope.arena);
          }};
}

Term require_type(const Term& term, LogicalType type, std::string_view user) {
  if (term.is_untyped || term.type.is_dynamic() || term.type.logical == type) {
    return term.as(SqlType::plain(type));
  }
  const std::string name = type == LogicalType::integer ? "integer" : SqlType::plain(type).name;
  throw usage_error(fmt::format("{} needs {}, not {}", user, name, term.type.name),
                    fmt::format("add a cast, such as ::{}", name));
}

}  // namespace tandem
