#include "engines/postgres/schema/remap.h"
#include "base/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace tandem::postgres {
namespace {

// orders becomes sales, with year and owner renamed, secret dropped and email masked. members swaps two
// columns.
TableMapping shop_map(const TableName& name, const TableAliases& aliases) {
  TableMapping mapping{
      .name = name, .aliases = aliases, .is_mapped = name.name == "orders" || name.name == "members"};
  if (name.name == "orders") mapping.name.name = "sales";
  if (name.name == "members") mapping.name.name = "people";
  mapping.column = [table = name.name](const std::string& column) -> ColumnMapping {
    if (table == "members") return {column == "id" ? "team" : (column == "team" ? "id" : column)};
    if (column == "secret") return {};
    return {column == "year" ? "fiscal" : (column == "owner" ? "seller" : column), column == "email"};
  };
  mapping.additions = [](const std::vector<std::string>& /*columns*/) { return Additions(); };
  return mapping;
}

std::string remapped(ObjectKind kind, const std::string& sql, const std::string& table = "orders") {
  const TableName name{"public", table};
  const Definition object{.kind = kind,
                          .id = "1",
                          .name = name,
                          .part = "x",
                          .table = name,
                          .table_id = 1,
                          .facts = {{"definition", sql}, {"type", sql.starts_with("FOREIGN") ? "f" : "c"}}};
  const std::vector<Definition> result = remap(object, shop_map);
  return result.empty() ? "(left out)" : result.front().fact("definition");
}

TEST(PostgresRemap, RenamesOnlyWordsThatAreColumns) {
  EXPECT_EQ(remapped(ObjectKind::constraint,
                     "CHECK (((EXTRACT(year FROM at) = (year)::numeric) AND (year((v).year) > 0)))"),
            R"(CHECK (((EXTRACT(year FROM at) = ("fiscal")::numeric) AND (year((v).year) > 0))))");
  EXPECT_EQ(
      remapped(ObjectKind::index,
               "USING btree (owner COLLATE owner year, lower(owner)) INCLUDE (year) WITH (year='1') WHERE "
               "(owner IS NULL)"),
      R"(USING btree ("seller" COLLATE owner year, lower("seller")) INCLUDE ("fiscal") WITH (year='1') WHERE ("seller" IS NULL))");
}

TEST(PostgresRemap, GivesEachEndOfAForeignKeyItsOwnTablesNames) {
  EXPECT_EQ(
      remapped(ObjectKind::constraint,
               "FOREIGN KEY (owner, id) REFERENCES public.members(id, owner) ON DELETE SET NULL (owner)"),
      R"(FOREIGN KEY ("seller", id) REFERENCES "public"."people"("team", owner) ON DELETE SET NULL ("seller"))");
}

TEST(PostgresRemap, KnowsTheClausesOfLaterVersions) {
  EXPECT_EQ(remapped(ObjectKind::constraint, "UNIQUE (owner, year WITHOUT OVERLAPS)"),
            R"(UNIQUE ("seller", "fiscal" WITHOUT OVERLAPS))");
}

TEST(PostgresRemap, FindsColumnsInSqlJson) {
  for (const std::string form :
       {"(@ IS NOT JSON OBJECT WITH UNIQUE KEYS)", "((@ AT LOCAL) > at)",
        "(JSON_VALUE(@, '$.a' RETURNING integer DEFAULT @ ON EMPTY ERROR ON ERROR) > 0)",
        "(JSON_QUERY(@, '$' RETURNING jsonb WITHOUT WRAPPER KEEP QUOTES) = JSON_OBJECT('a' : @ RETURNING "
        "jsonb))"}) {
    const auto with = [&](std::string_view name) {
      return "CHECK (" + join(split(form, '@'), name, std::identity()) + ")";
    };
    EXPECT_EQ(remapped(ObjectKind::constraint, with("owner")), with(R"("seller")"));
    EXPECT_EQ(remapped(ObjectKind::constraint, with("secret")), "(left out)");
  }
}

TEST(PostgresRemap, AWholeRowInACheckTakesTheTablesNewName) {
  EXPECT_EQ(remapped(ObjectKind::constraint, "CHECK (public.valid(orders.*))"),
            R"(CHECK (public.valid("sales".*)))");
}

TEST(PostgresRemap, LeavesOutWhatNeedsADroppedColumn) {
  EXPECT_EQ(remapped(ObjectKind::index, "USING btree (lower(secret))"), "(left out)");
  EXPECT_EQ(remapped(ObjectKind::index, "USING btree (secret(id))"), "USING btree (secret(id))");
}

TEST(PostgresRemap, FollowsAPolicyIntoItsSubquery) {
  EXPECT_EQ(
      remapped(ObjectKind::policy,
               "FOR ALL TO owner USING ((EXISTS ( SELECT 1 FROM public.members WHERE (members.id = "
               "orders.owner))))"),
      R"(FOR ALL TO owner USING ((EXISTS ( SELECT 1 FROM "public"."people" "members" WHERE (members."team" = "sales"."seller")))))");
  EXPECT_EQ(remapped(ObjectKind::policy,
                     "FOR ALL TO PUBLIC USING ((id IN ( SELECT m.team FROM public.members m)))", "notes"),
            R"(FOR ALL TO PUBLIC USING ((id IN ( SELECT m."id" FROM "public"."people" m))))");
}

TEST(PostgresRemap, APolicyThatCannotBeFollowedShowsNoRows) {
  for (const std::string condition :
       {"(EXISTS ( SELECT 1 FROM public.blocked b WHERE (b.email = orders.email)))",
        "(EXISTS ( SELECT 1 FROM (public.members a JOIN public.teams b USING (team))))",
        "(EXISTS ( SELECT 1 FROM public.teams sales WHERE (sales.id = orders.id)))",
        "public.allowed(orders.*)", "JSON_EXISTS(owner, '$' PASSING 1 AS x)",
        "(id IN ( WITH w AS ( SELECT members.id FROM public.members) SELECT w.id FROM w))"}) {
    EXPECT_EQ(remapped(ObjectKind::policy, "FOR ALL TO PUBLIC USING (" + condition + ")"),
              "AS PERMISSIVE USING (false)")
        << condition;
    EXPECT_EQ(remapped(ObjectKind::policy, "AS RESTRICTIVE FOR ALL TO PUBLIC USING (" + condition + ")"),
              "AS RESTRICTIVE USING (false)")
        << condition;
  }
}

TEST(PostgresRemap, WhatCannotBeParsedIsRefusedOnlyIfTheMapCouldChangeIt) {
  EXPECT_THAT(remapped(ObjectKind::constraint, "CHECK (JSON_EXISTS(owner, '$' PASSING 1 AS x))"),
              testing::HasSubstr("Tandem cannot follow the map"));
  EXPECT_EQ(remapped(ObjectKind::constraint, "CHECK (JSON_EXISTS(doc, '$' PASSING 1 AS x))"),
            "CHECK (JSON_EXISTS(doc, '$' PASSING 1 AS x))");
  EXPECT_EQ(remapped(ObjectKind::policy, "FOR ALL TO PUBLIC USING (JSON_EXISTS(owner, '$' PASSING 1 AS x))",
                     "notes"),
            "FOR ALL TO PUBLIC USING (JSON_EXISTS(owner, '$' PASSING 1 AS x))");
}

}  // namespace
}  // namespace tandem::postgres
