#pragma once

#include <compare>
#include <string_view>

#include "base/arena.h"
#include "base/error.h"
#include "model/decimal.h"
#include "model/value.h"
#include "rules/expression/sql_type.h"

// What cannot be computed throws a `rejected` error. It never shows a value, which a rule may be meant to
// mask.

namespace tandem {

// A value while an expression is evaluated. Its text lies in a row, a constant or an arena.
struct Datum {
  static Datum of_flag(bool flag) { return {LogicalType::boolean, flag ? 1 : 0}; }
  static Datum of_integer(int64_t number) { return {LogicalType::integer, number}; }
  static Datum of_real(double real) { return {.kind = LogicalType::real, .real = real}; }
  static Datum of_text(std::string_view text) { return {.kind = LogicalType::text, .text = text}; }
  static Datum of_decimal(const Decimal& decimal, Arena& arena);
  // `value` must be sent, and come from a column of that type.
  static Datum of(const Value& value, const SqlType& type);

  bool is_null() const { return kind == LogicalType::dynamic; }
  bool is_true() const { return kind == LogicalType::boolean && number != 0; }
  bool is_number() const { return kind >= LogicalType::integer && kind <= LogicalType::decimal; }
  bool is_instant() const { return SqlType{kind, {}}.is_instant(); }
  // Nothing for a real, and for a decimal that is NaN or infinite.
  std::optional<Decimal> exact() const;
  double approximate() const;
  // As a cast to text gives it.
  std::string_view as_text(Arena& arena) const;
  // The value to store in a column of `type`. The datum must already have that type.
  Value stored(const SqlType& type, Typing typing, Arena& arena) const;

  // `dynamic` for NULL. The types that rules do not look into count as text.
  LogicalType kind = LogicalType::dynamic;
  // An integer, a boolean or an instant.
  int64_t number = 0;
  double real = 0;
  // Text, bytes or a decimal's digits.
  std::string_view text;
};

Error evaluation_error(const std::string& why);

// Neither may be NULL. Numbers come before text, and text before bytes.
std::weak_ordering compare(const Datum& a, const Datum& b);

// A cast may round or cut a value short, as in SQL. An exact conversion refuses that.
enum class Conversion { cast, exact };
Datum convert(const Datum& datum, const SqlType& type, Conversion conversion, Arena& arena);

// `sign` is one of + - * / %. Neither operand may be NULL.
Datum calculate(char sign, const Datum& a, const Datum& b, Arena& arena);

// In code points, with each byte that is not UTF-8 counting as one.
size_t character_count(std::string_view text);
std::string_view first_characters(std::string_view text, int64_t count);

}  // namespace tandem
