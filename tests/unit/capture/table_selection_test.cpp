#include "capture/table_selection.h"

#include <gtest/gtest.h>

#include "memory/engine.h"

namespace tandem::capture_tests {
namespace {

CapturedTables following(const memory::Tables& tables) {
  CapturedTables captured;
  for (const SourceTable& table : memory::list_tables_in(tables)) {
    captured.tables.push_back({table.schema, table.aliases});
  }
  return captured;
}

Manifest manifest_at(uint64_t now, const CapturedTables& tables, const Manifest& previous = {},
                     const TableNews& news = {}) {
  return next_manifest(tables, previous, news, [&] { return Position{now}; });
}

TEST(TableSelection, LeavesOutExcludedTablesAndThoseThatCannotBeReplicated) {
  std::vector<SourceTable> tables = memory::list_tables_in({{"a1", {}}, {"a2", {}}, {"a3", {}}, {"b", {}}});
  tables.at(0).left_out_because = "it is unlogged";
  const std::vector<SourceTable> selected = select_tables(tables, TableFilter({"a*"}, {"a2"}));
  ASSERT_EQ(selected.size(), 1U);
  EXPECT_EQ(selected.front().schema.name.name, "a3");
}

TEST(NextManifest, ATableThatIsAsItWasKeepsItsPositionUnlessTheLogReshapedIt) {
  const CapturedTables tables = following({{"t", {1, {"v"}}}});
  const Manifest first = manifest_at(10, tables);
  EXPECT_EQ(manifest_at(20, tables, first), first);
  EXPECT_EQ(manifest_at(20, tables, first, {.reshaped = {1}}).tables.at(0).as_of, Position{20});
}

TEST(NextManifest, ARenamedTableStaysAMemberAndOneThatTakesItsNameIsNew) {
  const Manifest first = manifest_at(10, following({{"t", {1, {"v"}}}}));
  const Manifest next = manifest_at(20, following({{"old", {1, {"v"}}}, {"t", {2, {"v"}}}}), first);
  const CapturedTable& was = first.tables.at(0);
  EXPECT_EQ(next.tables.at(0).membership, was.membership);
  EXPECT_EQ(next.tables.at(0).revision, was.revision);
  EXPECT_EQ(next.tables.at(0).as_of, Position{20});
  EXPECT_NE(next.tables.at(1).membership, was.membership);
}

TEST(NextManifest, ATableGetsANewRevisionOnlyIfTheLogMayHaveMissedSomething) {
  const Manifest first = manifest_at(10, following({{"t", {1, {"v"}}}}));
  const auto keeps_revision = [&](uint64_t logging, uint64_t shape, bool logs_ddl_in_order) {
    CapturedTables tables = following({{"t", {1, {"v"}}}});
    tables.tables.at(0).logging = logging;
    tables.tables.at(0).shape = shape;
    tables.logs_ddl_in_order = logs_ddl_in_order;
    return manifest_at(20, tables, first).tables.at(0).revision == first.tables.at(0).revision;
  };
  EXPECT_FALSE(keeps_revision(1, 0, true));
  EXPECT_FALSE(keeps_revision(0, 1, false));
  EXPECT_TRUE(keeps_revision(0, 1, true));
  EXPECT_TRUE(keeps_revision(0, 0, false));
}

TEST(NextManifest, ATableHasNoPositionUntilItsSchemaChangesAreLogged) {
  CapturedTables tables = following({{"t", {1, {"v"}}}});
  tables.has_logged_ddl = false;
  const Manifest first = manifest_at(10, tables);
  EXPECT_EQ(first.tables.at(0).as_of, not_logged_yet);
  tables.has_logged_ddl = true;
  EXPECT_EQ(manifest_at(20, tables, first).tables.at(0).as_of, Position{20});
}

}  // namespace
}  // namespace tandem::capture_tests
