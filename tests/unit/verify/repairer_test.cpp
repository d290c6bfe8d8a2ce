#include "compared.h"

namespace tandem::verify_tests {
namespace {

class Repaired : public Compared {
 protected:
  TableReport repair() { return compare(fence, {.settle = {.corrections = &corrections}}); }

  TargetCorrections corrections{[this] { return memory::connect_as_target(target, "apply", {}); },
                                [](Target& connection) { connection.transaction().begin({}); }};
};

TEST_F(Repaired, MakesTheTargetLikeTheSourceInOneTransaction) {
  spoil_three_rows();
  int commits = 0;
  target.on_commit = [&](const memory::TargetDatabase::State&) { ++commits; };
  const TableReport report = repair();
  EXPECT_EQ(target.committed.tables, source.tables());
  EXPECT_EQ(commits, 1);
  EXPECT_EQ(report.repaired, 3U);
  EXPECT_TRUE(report.is_equal());
}

TEST_F(Repaired, LeavesARowThatWasWrittenSinceItWasSeen) {
  spoil_three_rows();
  fence.after_look = [&](int) { target_rows()[5]["b"] = "newer"; };
  const TableReport report = repair();
  EXPECT_EQ(target_rows()[5]["b"], "newer");
  EXPECT_EQ(report.repaired, 2U);
  EXPECT_FALSE(report.is_equal());
}

TEST_F(Repaired, DoesNotCountARowThatIsWrongAgainWhenReadBack) {
  target_rows().erase(2);
  before_target_view = [&] { target_rows().erase(2); };
  const TableReport report = repair();
  EXPECT_EQ(report.repaired, 0U);
  EXPECT_EQ(
      report.problem,
      "has 1 row still different after being written: something on the target changes what it is given");
}

TEST_F(Repaired, WritesNothingWhereRulesMayMeanTheTableToDiffer) {
  spoil_three_rows();
  const memory::Tables before = target.committed.tables;
  pair = pair_with({.may_differ = true});
  const std::string problem = repair().problem;
  EXPECT_TRUE(problem.starts_with("could not be repaired: rules or handlers keep some changes")) << problem;
  EXPECT_EQ(target.committed.tables, before);
  EXPECT_FALSE(target.has_writer);
}

TEST_F(Repaired, AScriptDeletesFirstInsertsLastAndGuardsEachOldRow) {
  spoil_three_rows();
  const memory::Tables before = target.committed.tables;
  Lines script;
  ShownCorrections shown(*target_viewer, std::move(corrections),
                         [&](const std::string& statement) { script.push_back(statement); });
  EXPECT_EQ(compare(fence, {.settle = {.corrections = &shown}}).repaired, 0U);
  EXPECT_EQ(script, (Lines{"DELETE FROM public.t WHERE id = 11 AND a IS NULL AND b IS NULL;",
                           R"(UPDATE public.t SET "b" = 'y' WHERE id = 5 AND a = 'x' AND b = 'spoilt';)",
                           R"(INSERT INTO public.t ("id", "a", "b") VALUES (2, 'x', 'y');)"}));
  EXPECT_EQ(target.committed.tables, before);
}

}  // namespace
}  // namespace tandem::verify_tests
