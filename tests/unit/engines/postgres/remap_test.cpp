#include "engines/postgres/schema/remap.h"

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
        "public.allowed(orders.*)", "(owner IS JSON)"}) {
    EXPECT_EQ(remapped(ObjectKind::policy, "FOR ALL TO PUBLIC USING (" + condition + ")"), "(left out)")
        << condition;
    EXPECT_EQ(remapped(ObjectKind::policy, "AS RESTRICTIVE FOR ALL TO PUBLIC USING (" + condition + ")"),
              "AS RESTRICTIVE USING (false)")
        << condition;
  }
}

TEST(PostgresRemap, WhatCannotBeParsedIsRefusedOnlyIfTheMapCouldChangeIt) {
  EXPECT_THAT(remapped(ObjectKind::constraint, "CHECK ((owner IS JSON))"),
              testing::HasSubstr("Tandem cannot follow the map"));
  EXPECT_EQ(remapped(ObjectKind::constraint, "CHECK ((doc IS JSON))"), "CHECK ((doc IS JSON))");
  EXPECT_EQ(remapped(ObjectKind::policy, "FOR ALL TO PUBLIC USING ((owner IS JSON))", "notes"),
            "FOR ALL TO PUBLIC USING ((owner IS JSON))");
}

}  // namespace
}  // namespace tandem::postgres
