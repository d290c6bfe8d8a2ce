#include "publish/field.h"

#include "engines/mysql/mysql.h"
#include "engines/sqlite/sqlite.h"
#include "publish/recording.h"

namespace tandem::publish_tests::fields {

Field field_in(const Engine& engine, LogicalType logical, const std::string& type,
               const EventFormat& format = {}) {
  const Column column{"c", logical, type};
  return Field::of(column, engine.portability.type_of(column), engine.events, format);
}

Field postgres_field(const std::string& type, const EventFormat& format = {}) {
  const auto standard = PortableType::standard(type);
  return field_in(postgres::engine(), standard ? standard->logical : LogicalType::other, type, format);
}

std::string json_of(const Field& field, const Value& value) {
  std::string out;
  return field.append(out, value) ? out : "refused";
}

struct Example {
  const char* type;
  std::string_view value;
  const char* json;
};

void expect_written(std::initializer_list<Example> examples, const EventFormat& format = {}) {
  for (const auto& [type, value, json] : examples) {
    EXPECT_EQ(json_of(postgres_field(type, format), text(value)), json) << type << " " << value;
  }
}

TEST(EventField, NumbersKeepEveryDigitAndRealsLookLikeReals) {
  expect_written({{"bigint", "9007199254740993", "9007199254740993"},
                  {"real", "1.1", "1.1"},
                  {"double precision", "5", "5.0"},
                  {"real", "NaN", R"("NaN")"},
                  {"real", "-Infinity", R"("-Infinity")"},
                  {"boolean", "t", "true"},
                  {"boolean", "f", "false"}});
}

TEST(EventField, ADecimalIsItsUnscaledNumberInTheFewestBytes) {
  expect_written({{"numeric(10,2)", "-12.30", R"("+zI=")"},
                  {"numeric(10,2)", "1.28", R"("AIA=")"},
                  {"numeric(10,2)", "-1.28", R"("gA==")"},
                  {"numeric(10,2)", "0.00", R"("AA==")"},
                  {"numeric(38,0)", "9223372036854775808", R"("AIAAAAAAAAAA")"},
                  {"numeric(38,0)", "-18446744073709551616", R"("/wAAAAAAAAAA")"},
                  {"numeric", "100.500", R"({"scale":1,"value":"A+0="})"},
                  {"numeric", "1200", R"({"scale":0,"value":"BLA="})"},
                  {"money", "$1,212.50", R"("Admi")"}});
}

TEST(EventField, DecimalsCanBeStringsOrDoubles) {
  expect_written({{"numeric(5,2)", "1.50", R"("1.50")"},
                  {"numeric(5,2)", "NaN", R"("NAN")"},
                  {"numeric", "-Infinity", R"("NEGATIVE_INFINITY")"}},
                 {.decimals = EventFormat::Decimals::string});
  expect_written({{"numeric(5,2)", "1.25", "1.25"}, {"numeric", "12", "12.0"}},
                 {.decimals = EventFormat::Decimals::real});
}

TEST(EventField, TimesCountFrom1970InTheUnitThatTheirPrecisionNeeds) {
  expect_written({{"date", "1969-12-30", "-2"},
                  {"date", "2024-02-29", "19782"},
                  {"time without time zone", "01:02:03.000004", "3723000004"},
                  {"time without time zone", "24:00:00", "86400000000"},
                  {"time(3) without time zone", "01:02:03.5", "3723500"},
                  {"timestamp without time zone", "2020-02-03 04:05:06.000007", "1580702706000007"},
                  {"timestamp(3) without time zone", "1969-12-31 23:59:58.5", "-1500"},
                  {"timestamp without time zone", "infinity", "9223372036854775807"},
                  {"timestamp(3) without time zone", "-infinity", "-9223372036832400000"},
                  {"interval", "1 year 2 mons 3 days 04:05:06.7", "37091106700000"},
                  {"interval", "-1 days", "-86400000000"}});
}

TEST(EventField, TimesWithAZoneAreTextInUtc) {
  expect_written(
      {{"timestamp with time zone", "2020-02-03 02:05:06.12+00", R"("2020-02-03T02:05:06.120000Z")"},
       {"timestamp with time zone", "2020-02-03 04:05:06.12+02", R"("2020-02-03T02:05:06.120000Z")"},
       {"timestamp with time zone", "2020-01-01 00:00:00+00", R"("2020-01-01T00:00:00.000000Z")"},
       {"timestamp(0) with time zone", "2020-02-03 02:05:06+00", R"("2020-02-03T02:05:06Z")"},
       {"timestamp(0) with time zone", "infinity", R"("infinity")"},
       {"time with time zone", "01:02:03.25+02", R"("23:02:03.25Z")"}});
}

TEST(EventField, TextBitsPointsAndArraysHaveDebeziumsForms) {
  expect_written({{"text", "é\n\"\\\x01", R"("é\n\"\\\u0001")"},
                  {"jsonb", R"({"a": 1})", R"("{\"a\": 1}")"},
                  {"bytea", "hi", R"("aGk=")"},
                  {"bit(1)", "1", "true"},
                  {"bit(10)", "1000000011", R"("AwI=")"},
                  {"point", "(1,2)", R"({"x":1.0,"y":2.0,"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":null})"},
                  {"int4range", "[1,3)", R"x("[1,3)")x"},
                  {"integer[]", "{}", "[]"},
                  {"integer[]", "{{1,NULL},{3,4}}", "[[1,null],[3,4]]"},
                  {"integer[]", "[0:1]={5,6}", "[5,6]"},
                  {"bytea[]", R"({"\\x00ff"})", R"(["AP8="])"},
                  {"text[]", R"({"a b",NULL,"NULL","q\"}"})", R"(["a b",null,"NULL","q\"}"])"}});
}

TEST(EventField, ValuesThatAnEventCannotHoldAreRefused) {
  expect_written({{"numeric(5,2)", "NaN", "refused"},
                  {"numeric", "Infinity", "refused"},
                  {"numeric(5,2)[]", "{1.00,NaN}", "refused"},
                  {"date", "infinity", "refused"},
                  {"date", "0000-00-00", "refused"},
                  {"text", "\xff", "refused"}});
}

TEST(EventField, MysqlsTypesHaveTheirOwnForms) {
  const auto written = [](LogicalType logical, const char* type, std::string_view value) {
    return json_of(field_in(mysql::engine(), logical, type), text(value));
  };
  EXPECT_EQ(written(LogicalType::decimal, "bigint unsigned", "18446744073709551615"), R"("AP//////////")");
  EXPECT_EQ(written(LogicalType::integer, "tinyint(1)", "5"), "5");
  EXPECT_EQ(written(LogicalType::time, "time(1)", "-100:00:00.5"), "-360000500000");
  EXPECT_EQ(written(LogicalType::timestamp, "datetime(6)", "1970-01-02 00:00:00.000001"), "86400000001");
  EXPECT_EQ(written(LogicalType::decimal, "decimal(4,1)", "-0.1"), R"("/w==")");
}

TEST(EventField, AnSqliteValueMustFitItsColumnOnlyWithSchemas) {
  const auto written = [](const char* type, const Value& value, bool has_schemas) {
    return json_of(field_in(sqlite::engine(), LogicalType::dynamic, type, {.has_schemas = has_schemas}),
                   value);
  };
  EXPECT_EQ(written("INTEGER", text("seven"), false), R"("seven")");
  EXPECT_EQ(written("INTEGER", text("seven"), true), "refused");
  EXPECT_EQ(written("TEXT", integer("7"), false), "7");
  EXPECT_EQ(written("TEXT", integer("7"), true), R"("7")");
  EXPECT_EQ(written("REAL", integer("7"), true), "7.0");
}

TEST(EventField, SchemasNameDebeziumsTypes) {
  for (const auto& [type, schema] : std::initializer_list<std::pair<const char*, const char*>>{
           {"smallint", R"("type":"int16","optional":true)"},
           {"real", R"("type":"float","optional":true)"},
           {"date", R"("type":"int32","optional":true,"name":"io.debezium.time.Date","version":1)"},
           {"uuid", R"("type":"string","optional":true,"name":"io.debezium.data.Uuid","version":1)"},
           {"bigint[]", R"("type":"array","items":{"type":"int64","optional":true},"optional":true)"}}) {
    EXPECT_EQ(postgres_field(type).schema(true), schema);
  }
  EXPECT_EQ(postgres_field("numeric(10,2)").schema(false),
            R"("type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,)"
            R"("parameters":{"scale":"2","connect.decimal.precision":"10"})");
}

}  // namespace tandem::publish_tests::fields
