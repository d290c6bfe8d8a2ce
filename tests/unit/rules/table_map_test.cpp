#include "rules/table_map.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace tandem {
namespace {

std::string mapped(const std::string& pattern, const std::string& to) {
  const TableMap map({{.table = pattern, .to = to}});
  const TableName name = map.name_of({"public", "app_users"}, {{"public.app_users"}, {"app_users"}});
  return name.schema + "|" + name.name;
}

TEST(TableMap, FillsInOldNamesAndCaptures) {
  EXPECT_EQ(mapped("other", "x"), "public|app_users");
  EXPECT_EQ(mapped("app_users", "people"), "public|people");
  EXPECT_EQ(mapped("public.*", "old_*.*_copy"), "old_public|app_users_copy");
  EXPECT_EQ(mapped("*_*", R"(\1.\2)"), "app|users");
  EXPECT_EQ(mapped(R"(re:(\w+)\.app_(.*))", R"(\2\.\1\*)"), "public|users.public*");
}

TEST(TableMap, RefusesNamesThatItCannotFillIn) {
  EXPECT_THROW(mapped("app_*", R"(\2)"), Error);
  EXPECT_THROW(mapped("app_*", "archive."), Error);
}

TEST(TableMap, AColumnsOwnNameComesBeforePatternsAndAnyRuleCanDropIt) {
  const TableAliases table{{"s.t"}};
  const TableMap map({{.table = "s.*", .rename = {{"*", "c_*"}, {"a[1]", "first"}}},
                      {.table = "s.t", .keep = {"a*", "id"}}});
  EXPECT_EQ(map.name_of_column("id", table), "c_id");
  EXPECT_EQ(map.name_of_column("a[1]", table), "first");
  EXPECT_EQ(map.name_of_column("card", table), std::nullopt);
}

}  // namespace
}  // namespace tandem
