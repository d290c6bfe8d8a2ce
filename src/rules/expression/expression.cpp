#include "rules/expression/expression.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace tandem {
namespace {

using SyntaxKind = Syntax::Kind;

Term bind_number(const std::string& digits) {
  if (const auto integer = parse_integer<int64_t>(digits)) {
    return Term::constant(Datum::of_integer(*integer), SqlType::plain(LogicalType::integer));
  }
  const auto decimal = Decimal::parse_scientific(digits);
  if (!decimal) throw usage_error("a number is out of range");
  Arena arena;
  return Term::constant(Datum::of_decimal(*decimal, arena), SqlType::plain(LogicalType::decimal));
}

Term untyped(const Datum& datum) {
  Term term = Term::constant(datum, {});
  term.is_untyped = true;
  return term;
}

Term bind_cast(const Term& term, const SqlType& type) {
  const auto is_closed = [](const SqlType& one) {
    return one.is_number() || one.logical == LogicalType::boolean;
  };
  if ((term.type.is_instant() && is_closed(type)) || (is_closed(term.type) && type.is_instant())) {
    throw usage_error(fmt::format("{} cannot be cast to {}", term.type.name, type.name));
  }
  return strict(type, {term}, [type](std::span<const Datum> values, Arena& arena) {
    return convert(values[0], type, Conversion::cast, arena);
  });
}

}  // namespace

Expression::Expression(const Syntax& syntax, std::string place, const Environment& environment, Role role,
                       const SqlType& wanted)
    : place_(std::move(place)) {
  try {
    term_ = bind(syntax, environment);
    if (role == Role::condition) term_ = require_type(term_, LogicalType::boolean, "a condition");
    if (term_.is_untyped) term_ = term_.as(wanted);
  } catch (const Error& error) {
    throw at_place(place_, error);
  }
  if (syntax.kind == SyntaxKind::column && syntax.image == Syntax::Image::row) {
    bare_column_ = *columns_.begin();
  }
}

Term Expression::bind_column(const Syntax& syntax, const Environment& environment) {
  const size_t column = environment.find_column(syntax.text);
  columns_.insert(column);
  const SqlType type = SqlType::of(environment.table.columns[column]);
  constexpr std::array images = {&Scope::row, &Scope::before, &Scope::after};
  return {type, [column, type, image = images.at(static_cast<size_t>(syntax.image)),
                 name = syntax.text](const Scope& scope) {
            const Row row = scope.*image;
            if (row.empty()) return Datum();
            if (row[column].is_sent()) return Datum::of(row[column], type);
            throw MissingValue(
                ErrorKind::rejected,
                fmt::format("a rule needs a value of \"{}\" that the log does not have", name));
          }};
}

Term Expression::bind(const Syntax& syntax, const Environment& environment) {
  switch (syntax.kind) {
    case SyntaxKind::null: return untyped({});
    case SyntaxKind::string: return untyped(Datum::of_text(syntax.text));
    case SyntaxKind::boolean:
      return Term::constant(Datum::of_flag(syntax.text == "true"), SqlType::plain(LogicalType::boolean));
    case SyntaxKind::number: return bind_number(syntax.text);
    case SyntaxKind::column: return bind_column(syntax, environment);
    default: break;
  }
  std::vector<Term> arguments;
  for (const Syntax& argument : syntax.arguments) arguments.push_back(bind(argument, environment));
  const bool is_constant = std::ranges::all_of(arguments, &Term::is_constant) &&
                           (syntax.kind != SyntaxKind::call || !is_about_change_context(syntax.text));
  Term term;
  if (syntax.kind == SyntaxKind::cast) {
    term = bind_cast(arguments.front(), syntax.type);
  } else if (syntax.kind == SyntaxKind::call) {
    term = bind_function(syntax.text, std::move(arguments), environment);
  } else {
    term = bind_operation(syntax.text, std::move(arguments));
  }
  if (!is_constant) return term;
  Arena arena;
  const TransactionHeader none;
  return Term::constant(term.evaluate({arena, none}), term.type);
}

Datum Expression::evaluate(const Scope& scope) const {
  try {
    return term_.evaluate(scope);
  } catch (const MissingValue&) {
    throw;
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("the expression at {} fails: {}", place_, error.what()),
                "correct the expression");
  }
}

bool depends_on_change_context(const Syntax& syntax) {
  return reads_image(syntax, Syntax::Image::before) || syntax.contains([](const Syntax& part) {
    return part.kind == SyntaxKind::call && is_about_change_context(part.text);
  });
}

bool reads_image(const Syntax& syntax, Syntax::Image image) {
  return syntax.contains(
      [image](const Syntax& part) { return part.kind == SyntaxKind::column && part.image == image; });
}

}  // namespace tandem
