#include "model/value_math.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "model/decimal.h"
#include "model/origin_progress.h"
#include "support.h"

namespace tandem {
namespace {

std::string sum_of(const Value& base, const Value& from, const Value& to) {
  const auto sum = add_difference(base, from, to);
  return sum ? std::string((*sum)[0].content()) : "none";
}

RC_GTEST_PROP(Decimal, AddsAndComparesAsIntegersDo, (int32_t a, int32_t b)) {
  const Decimal x = Decimal::parse(std::to_string(a)).value_or(Decimal());
  const Decimal y = Decimal::parse(std::to_string(b)).value_or(Decimal());
  RC_ASSERT((x + y).to_string() == std::to_string(int64_t{a} + b));
  RC_ASSERT((x < y) == (a < b));
}

TEST(AddDifference, IsExactAndRefusesWhatIsNoNumber) {
  EXPECT_EQ(sum_of(text("0.1"), text("1.25"), text("1")), "-0.15");
  EXPECT_EQ(sum_of(text("-0.5"), text("0"), text("0.50")), "0.00");
  EXPECT_EQ(sum_of(integer("9223372036854775807"), Value::null(), integer("1")), "9223372036854775808");
  EXPECT_EQ(sum_of({Value::Form::real, "1e+20"}, integer("0"), {Value::Form::real, "1e+20"}), "2e+20");
  EXPECT_EQ(sum_of(text("NaN"), text("0"), text("1")), "none");
  EXPECT_EQ(sum_of({Value::Form::real, "Infinity"}, integer("0"), integer("1")), "none");
}

TEST(CompareValues, OrdersNumbersAndTimesByWhatTheyMean) {
  const std::vector<std::pair<LogicalType, std::vector<std::string>>> ascending = {
      {LogicalType::decimal, {"-Infinity", "-10", "-9.5", "0.30", "2", "10", "Infinity", "NaN"}},
      {LogicalType::timestamp_with_zone,
       {"-infinity", "0044-03-15 00:00:00+00 BC", "0001-01-01 00:00:00+00 BC", "2024-01-01 12:00:00+00",
        "2024-01-01 12:00:00.5+00", "2024-01-01 12:00:00.55+00", "10000-01-01 00:00:00+00", "infinity"}},
  };
  for (const auto& [type, texts] : ascending) {
    EXPECT_TRUE(std::is_lt(compare_values(type, Value::null(), text(texts.front()))));
    for (size_t i = 1; i < texts.size(); ++i) {
      EXPECT_TRUE(std::is_lt(compare_values(type, text(texts[i - 1]), text(texts[i])))) << texts[i];
    }
  }
}

Provenance at(uint64_t first, uint64_t last) { return {"a", {first}, {last}}; }

TEST(OriginProgress, WhatOvertakesAParkedTransactionDoesNotHideIt) {
  const TableName table{"public", "t"};
  OriginProgress marks;
  Provenance overtaking = at(6, 6);
  overtaking.held_back = {5};
  marks.note(table, at(1, 4), false);
  marks.note(table, overtaking, false);
  marks = OriginProgress::decode(marks.encode());
  EXPECT_EQ(marks.has_applied(table, at(5, 5)), OriginProgress::Applied::none);
  EXPECT_EQ(marks.has_applied(table, at(6, 6)), OriginProgress::Applied::all);
  EXPECT_EQ(marks.has_applied(table, at(4, 5)), OriginProgress::Applied::part);
  EXPECT_EQ(marks.has_applied({"public", "other"}, at(1, 1)), OriginProgress::Applied::none);
  marks.note(table, at(6, 6), false);
  EXPECT_TRUE(marks.tables[table].ahead.empty());
}

TEST(OriginProgress, ARouteThatBeganWithALaterCopyDoesNotHideWhatCameBefore) {
  const TableName table{"public", "t"};
  OriginProgress marks;
  Provenance relayed = at(11, 11);
  relayed.gaps_through = {10};
  marks.note(table, at(5, 5), false);
  marks.note(table, relayed, true);
  EXPECT_EQ(marks.has_applied(table, at(8, 8)), OriginProgress::Applied::none);
  EXPECT_EQ(marks.has_applied(table, at(11, 11)), OriginProgress::Applied::all);
}

}  // namespace
}  // namespace tandem
