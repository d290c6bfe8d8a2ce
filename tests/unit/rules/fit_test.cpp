#include "rules/expression/fit.h"

#include <gtest/gtest.h>

namespace tandem {
namespace {

using Form = Value::Form;

PortableType named(std::string_view name, PortableType::Reach reach = PortableType::Reach::standard) {
  PortableType type = PortableType::standard(name).value();
  type.reach = reach;
  return type;
}

std::string fitted(Form form, std::string_view text, const PortableType& from, const PortableType& to) {
  Arena arena;
  const auto value = fit({form, text}, from, to, arena);
  return value ? std::string(value->content()) : "refused";
}

TEST(Fit, NumbersAreNeverRounded) {
  EXPECT_EQ(fitted(Form::integer, "-32768", named("bigint"), named("smallint")), "-32768");
  EXPECT_EQ(fitted(Form::integer, "32768", named("bigint"), named("smallint")), "refused");
  EXPECT_EQ(fitted(Form::integer, "9007199254740993", named("bigint"), named("double precision")), "refused");
  EXPECT_EQ(fitted(Form::real, "1.5", named("real"), named("numeric(5, 2)")), "1.50");
  EXPECT_EQ(fitted(Form::text, "1.505", named("numeric"), named("numeric(5,2)")), "refused");
  EXPECT_EQ(fitted(Form::text, "1000", named("numeric"), named("numeric(5,2)")), "refused");
  EXPECT_EQ(fitted(Form::real, "0.123456789", named("double precision"), named("real")), "refused");
}

TEST(Fit, TextIsNoNumberAndIsNeverCutShort) {
  EXPECT_EQ(fitted(Form::text, "007", named("text"), named("integer")), "refused");
  EXPECT_EQ(fitted(Form::text, "éé", named("text"), named("character varying(2)")), "éé");
  EXPECT_EQ(fitted(Form::text, "ab ", named("text"), named("character varying(2)")), "refused");
  EXPECT_EQ(fitted(Form::text, "a ", named("text"), named("character(2)")), "refused");
  EXPECT_EQ(fitted(Form::text, "a ", named("character(2)"), named("text")), "a");
}

TEST(Fit, TimesKeepTheirOffsetsAndPlaces) {
  const PortableType loose = named("timestamp without time zone", PortableType::Reach::loose);
  EXPECT_EQ(fitted(Form::text, "2030-01-01T05:30:00+05:30", loose, named("timestamp with time zone")),
            "2030-01-01 00:00:00+00");
  EXPECT_EQ(fitted(Form::text, "2030-01-01T05:30:00+05:30", loose, named("timestamp without time zone")),
            "refused");
  EXPECT_EQ(fitted(Form::text, "2030-01-01 00:00:00.5", loose, named("timestamp(0) without time zone")),
            "refused");
  EXPECT_EQ(fitted(Form::text, "2030-01-01 00:00:01", loose, named("date")), "refused");
  EXPECT_EQ(fitted(Form::text, "2039-01-01 00:00:00", loose,
                   named("timestamp with time zone", PortableType::Reach::unix_time)),
            "refused");
}

TEST(Comparable, EqualDocumentsHaveOneForm) {
  std::string storage;
  EXPECT_EQ(comparable({Form::text, R"({"b": 1, "a": 1.50, "b": 2})"}, named("json"), named("text"), storage)
                .content(),
            R"({"a":1.5,"b":2})");
}

}  // namespace
}  // namespace tandem
