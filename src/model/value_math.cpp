#include "model/value_math.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <tuple>

#include "base/text.h"
#include "model/decimal.h"

namespace tandem {
namespace {

using Form = Value::Form;

std::optional<double> as_double(const Value& value) {
  const std::string_view text = value.is_null() ? "0" : value.content();
  double number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  return problem == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<Decimal> as_decimal(const Value& value) {
  if (value.form() == Form::real || value.form() == Form::bytes) return std::nullopt;
  return value.is_null() ? Decimal() : Decimal::parse(value.content());
}

// NaN sorts above every number.
std::weak_ordering compare_numbers(const Value& a, const Value& b) {
  const auto exact_a = as_decimal(a);
  const auto exact_b = as_decimal(b);
  if (exact_a && exact_b) return *exact_a <=> *exact_b;
  const double x = as_double(a).value_or(0);
  const double y = as_double(b).value_or(0);
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) <=> std::isnan(y);
  return std::weak_order(x, y);
}

// After the year, ISO text in one zone sorts as time does.
std::tuple<int64_t, std::string_view> date_order(std::string_view text) {
  if (text == "infinity") return {std::numeric_limits<int64_t>::max(), ""};
  if (text == "-infinity") return {std::numeric_limits<int64_t>::min(), ""};
  const size_t dash = std::min(text.find('-'), text.size());
  const int64_t year = parse_integer<int64_t>(text.substr(0, dash)).value_or(0);
  return {text.ends_with(" BC") ? -year : year, text.substr(dash)};
}

}  // namespace

std::weak_ordering compare_values(LogicalType type, const Value& a, const Value& b) {
  const auto rank = [&](const Value& value) {
    if (value.is_null() || !value.is_sent()) return 0;
    if (type == LogicalType::decimal || value.form() == Form::integer || value.form() == Form::real) return 1;
    return static_cast<int>(value.form());
  };
  if (rank(a) != rank(b)) return rank(a) <=> rank(b);
  if (rank(a) == 1) return compare_numbers(a, b);
  if (type == LogicalType::date || type == LogicalType::timestamp ||
      type == LogicalType::timestamp_with_zone) {
    return date_order(a.content()) <=> date_order(b.content());
  }
  return a.content() <=> b.content();
}

std::optional<OwnedRow> add_difference(const Value& base, const Value& from, const Value& to) {
  const auto has = [&](Form form) { return base.form() == form || from.form() == form || to.form() == form; };
  OwnedRow sum;
  if (has(Form::real)) {
    const double total =
        as_double(base).value_or(NAN) + (as_double(to).value_or(NAN) - as_double(from).value_or(NAN));
    if (!std::isfinite(total)) return std::nullopt;
    sum.add({Form::real, fmt::format("{}", total)});
    return sum;
  }
  const auto start = as_decimal(base);
  const auto minus = as_decimal(from);
  const auto plus = as_decimal(to);
  if (!start || !minus || !plus) return std::nullopt;
  sum.add({has(Form::text) ? Form::text : Form::integer, (*start + *plus + -*minus).to_string()});
  return sum;
}

}  // namespace tandem
