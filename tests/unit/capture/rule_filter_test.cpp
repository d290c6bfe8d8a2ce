#include "captured.h"

namespace tandem::capture_tests {
namespace {

class CapturedUnderRules : public Captured {
 protected:
  void set_rules(const StageRules& rules) {
    settings.rules = {.rules = RuleSet(rules, {"source"}), .store_renames = [](const Renames&) {}};
  }

  void keep_rows_where(const std::string& condition) {
    set_rules({.include = {{.table = "one", .where = ConfigExpression{condition}}, {.table = "two"}}});
  }
};

TEST_F(CapturedUnderRules, ARowThatCrossesTheSubsetsEdgeIsInsertedOrDeleted) {
  keep_rows_where("v = 'in'");
  settings.logging = LoggingPlan({{.before_image = BeforeImage::all}}, {}, {});
  ASSERT_EQ(run(), "");
  commit_row("one", 1, "out");
  for (const char* value : {"in", "out", "still out"}) {
    source.update("one", 1, {{"v", value}});
    source.commit();
  }
  ASSERT_EQ(run(), "");
  EXPECT_EQ(in_trail(), (Lines{"begin 2", "insert public.one new (id = 1, v = 'in')", "begin 3",
                               "delete public.one old (id = 1, v = 'in')"}));
}

TEST_F(CapturedUnderRules, AChangeThatCannotBeJudgedIsDroppedAndItsTableIsToBeCopiedAgain) {
  keep_rows_where("v = 'in'");
  commit_row("one", 1, "in");
  ASSERT_EQ(run(), "");
  const Manifest before = manifest();
  // The log has only its key.
  source.erase("one", 1);
  commit_row("two", 1, "a");
  ASSERT_EQ(run(), "");
  const Manifest after = manifest();
  EXPECT_EQ(in_trail(), (Lines{"begin 2", "insert public.two new (id = 1, v = 'a')"}));
  EXPECT_NE(after.tables.at(0).revision, before.tables.at(0).revision);
  EXPECT_EQ(after.tables.at(0).may_lack_changes_through, Position{2});
  EXPECT_EQ(after.tables.at(1), before.tables.at(1));
}

TEST_F(CapturedUnderRules, TheTrailHasOnlyMappedNamesAndMaskedValues) {
  set_rules({.maps = {{.table = "one", .to = "first", .set = {{"v", {"left(v, 2)"}}}}}});
  ASSERT_EQ(run(1, [&](int) { commit_row("one", 1, "secret"); }), "");
  EXPECT_EQ(in_trail(), (Lines{"begin 1", "insert public.first new (id = 1, v = 'se')"}));
  EXPECT_EQ(in_manifest(), (Lines{"first", "two"}));
  EXPECT_EQ(manifest().tables.at(0).stored_schema().name.name, "one");
}

TEST_F(CapturedUnderRules, TwoTablesMayNotGetOneName) {
  set_rules({.maps = {{.table = "*", .to = "all"}}});
  EXPECT_EQ(run(), "the capture maps several tables to public.all");
  EXPECT_FALSE(trail.exists());
}

}  // namespace
}  // namespace tandem::capture_tests
