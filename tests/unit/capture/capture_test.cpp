#include "captured.h"

namespace tandem::capture_tests {
namespace {

TEST_F(Captured, WritesWholeTransactionsInCommitOrderFromItsInstallationOn) {
  commit_row("one", 1, "early");
  ASSERT_EQ(run(), "");
  source.update("one", 1, {{"v", "a"}});
  commit_row("two", 2, "b");
  source.erase("one", 1);
  source.truncate("two");
  source.commit();
  ASSERT_EQ(run(), "");
  EXPECT_EQ(in_trail(), (Lines{"begin 2", "update public.one new (id = 1, v = 'a')",
                               "insert public.two new (id = 2, v = 'b')", "begin 3",
                               "delete public.one old (id = 1)", "truncate public.two"}));
}

TEST_F(Captured, AcknowledgesOnlyWhatAPowerCutWouldLeave) {
  std::vector<uint64_t> acknowledged;
  std::vector<uint64_t> durable;
  source.on_acknowledged = [&](Position position) {
    acknowledged.push_back(position.ordinal);
    const auto left = disk.after_power_cut();
    durable.push_back(Trail(*left, "/trail").head().position.ordinal);
  };
  ASSERT_EQ(run(7, [&](int read) { commit_row("one", read, "a"); }), "");
  // Once a second, and at the stop.
  EXPECT_EQ(acknowledged, (std::vector<uint64_t>{3, 6, 7}));
  EXPECT_EQ(durable, acknowledged);
}

TEST_F(Captured, AcknowledgesNothingThatItFailedToWrite) {
  const std::string error = run(1, [&](int) {
    commit_row("one", 1, "a");
    disk.before_operation = [](bool) { return simulation::DiskFault::io_error; };
  });
  EXPECT_TRUE(error.ends_with("Input/output error")) << error;
  EXPECT_EQ(source.held_from, Position{0});
}

TEST_F(Captured, AcknowledgesNoMoreThanItsMirrorHas) {
  settings.mirrored = [] { return Position{2}; };
  ASSERT_EQ(run(4, [&](int read) { commit_row("one", read, "a"); }), "");
  EXPECT_EQ(trail.head().position, Position{4});
  EXPECT_EQ(source.held_from, Position{2});
}

TEST_F(Captured, LetsTheSourceDropLogThatHoldsNoChanges) {
  ASSERT_EQ(run(1, [&](int) { source.end = {50}; }), "");
  EXPECT_EQ(in_trail(), Lines());
  EXPECT_EQ(trail.head().position, Position{50});
  EXPECT_EQ(source.held_from, Position{50});
}

TEST_F(Captured, ResumesInsideATransactionWithNoRepeatAndNoHalf) {
  const auto write_and_cut = [&](int read) {
    if (read == 1) return commit_row("one", 1, "a");
    source.insert("one", 2, {{"v", "b"}});
    commit_row("one", 3, "c");
    // One for the read, and one after the first change.
    server.crossings_left = 2;
  };
  ASSERT_EQ(run(2, write_and_cut), "the connection is lost");
  EXPECT_EQ(in_trail(), (Lines{"begin 1", "insert public.one new (id = 1, v = 'a')"}));
  // So the source would send the first one again.
  ASSERT_EQ(source.held_from, Position{0});
  ASSERT_EQ(run(), "");
  EXPECT_EQ(in_trail(),
            (Lines{"begin 1", "insert public.one new (id = 1, v = 'a')", "begin 2",
                   "insert public.one new (id = 2, v = 'b')", "insert public.one new (id = 3, v = 'c')"}));
}

TEST_F(Captured, StopsAtAGapInTheSourcesLog) {
  ASSERT_EQ(run(), "");
  commit_row("one", 1, "lost");
  source.held_from = source.end;
  commit_row("one", 2, "after the gap");
  EXPECT_EQ(run(), "the log is no longer held from there");
  EXPECT_EQ(in_trail(), Lines());
}

TEST_F(Captured, RefusesTheTrailOfAnotherDatabase) {
  trail.create("elsewhere", {});
  EXPECT_EQ(
      run(),
      "the source is a different database from the one that was captured (memory, where it was elsewhere)");
}

TEST_F(Captured, ListsOnlySelectedTablesAndPassesOverSchemaChangesOfOthers) {
  settings.transactions.tables = TableFilter({"*"}, {"two"});
  ASSERT_EQ(run(), "");
  source.alter_column("two", "", "secret");
  source.commit();
  source.alter_column("one", "v", "w");
  source.commit();
  ASSERT_EQ(run(), "");
  EXPECT_EQ(in_manifest(), Lines{"one"});
  EXPECT_EQ(in_trail(), (Lines{"begin 2", "ddl alter column public.one.v into column public.one.w"}));
}

TEST_F(Captured, PutsANewTableInTheManifestBeforeItsRowsCanBeRead) {
  std::optional<Lines> listed;
  const auto create_and_watch = [&](int) {
    source.create_table("three");
    source.alter_column("three", "", "v");
    commit_row("three", 1, "a");
    disk.before_operation = [&, is_looking = false](bool) mutable {
      if (std::exchange(is_looking, true)) return simulation::DiskFault::none;
      if (!listed && trail.head().position == source.end) listed = in_manifest();
      is_looking = false;
      return simulation::DiskFault::none;
    };
  };
  ASSERT_EQ(run(1, create_and_watch), "");
  EXPECT_EQ(listed, (Lines{"one", "three", "two"}));
  EXPECT_EQ(manifest().tables.at(1).as_of, Position{1});
}

TEST_F(Captured, AsksForOldRowsOnlyWhereARuleWantsThem) {
  settings.logging = LoggingPlan({{.table = "one", .before_image = BeforeImage::all}}, {}, {});
  source.insert("one", 1, {{"v", "a"}});
  commit_row("two", 1, "a");
  ASSERT_EQ(run(), "");
  source.erase("one", 1);
  source.erase("two", 1);
  source.commit();
  ASSERT_EQ(run(), "");
  EXPECT_EQ(in_trail(),
            (Lines{"begin 2", "delete public.one old (id = 1, v = 'a')", "delete public.two old (id = 1)"}));
}

}  // namespace
}  // namespace tandem::capture_tests
