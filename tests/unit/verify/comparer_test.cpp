#include "compared.h"

namespace tandem::verify_tests {
namespace {

TEST_F(Compared, NamesEachWrongRowAndTheColumnsThatDiffer) {
  spoil_three_rows();
  const TableReport report = compare(fence);
  EXPECT_EQ(findings_of(report), (Lines{"missing id = 2", "different id = 5 in b", "extra id = 11"}));
  EXPECT_EQ(report.rows, 10U);
  EXPECT_FALSE(report.is_equal());
}

TEST_F(Compared, CountsTheFaultsThatItDoesNotList) {
  target_rows().clear();
  const TableReport report = compare(fence, {.settle = {.most_findings = 3}});
  EXPECT_EQ(report.missing, 10U);
  EXPECT_EQ(report.findings.size(), 3U);
}

TEST_F(Compared, GoesOnFromAStoredReportAfterAPartHasFailed) {
  spoil_three_rows();
  Comparer comparer(hash_diff, fence, {.part_rows = 4}, clock, {});
  TableReport report = new_report();
  comparer.compare_next_part(pair, report);
  EXPECT_EQ(report.next_key, 5);
  const std::string stored = report.encode();
  fence.after_look = [](int look) {
    if (look == 2) throw transient_error("lost");
  };
  EXPECT_EQ(error_of([&] { comparer.compare_next_part(pair, report); }), "lost");
  EXPECT_EQ(report.encode(), stored);

  ByteReader in(stored, "a report");
  report = TableReport::decode(in);
  while (!report.is_finished) comparer.compare_next_part(pair, report);
  EXPECT_EQ(findings_of(report), (Lines{"missing id = 2", "different id = 5 in b", "extra id = 11"}));
  EXPECT_EQ(report.rows, 10U);
}

TEST_F(Compared, ARowThatArrivesByALaterFenceIsEqual) {
  source.update("t", 3, {{"a", "new"}});
  source.commit();
  fence.after_look = [&](int look) {
    if (look == 2) target.committed = {source.tables(), source.end};
  };
  EXPECT_TRUE(compare(fence).is_equal());
  EXPECT_EQ(fence.looks, 2);
}

TEST_F(Compared, ARowThatStaysOnItsWayIsUndecidedUnderBothKeysAndHidesNoFault) {
  source.move("t", 3, 30, {});
  source.commit();
  target_rows().erase(7);
  const TableReport report = compare(fence);
  EXPECT_EQ(findings_of(report), (Lines{"undecided id = 3", "missing id = 7", "undecided id = 30"}));
  EXPECT_EQ(report.why_undecided, "they have changes on their way");
  EXPECT_EQ(fence.looks, 8);
}

TEST_F(Compared, ARowOfAParkedTransactionIsNoFault) {
  source.erase("t", 3);
  source.commit();
  fence.are_parked = true;
  const TableReport report = compare(fence);
  EXPECT_EQ(findings_of(report), Lines{"parked id = 3"});
  EXPECT_EQ(report.faults(), 0U);
  EXPECT_FALSE(report.is_equal());
}

TEST_F(Compared, NoRowIsDecidedWhileASchemaChangeIsOnItsWay) {
  source.alter_column("t", "", "c");
  source.commit();
  target_rows().erase(7);
  const TableReport report = compare(fence);
  EXPECT_EQ(findings_of(report), Lines{"undecided id = 7"});
  EXPECT_EQ(report.why_undecided, "a schema change is on its way");
  EXPECT_TRUE(report.is_stalled);
}

TEST_F(Compared, WithoutAFenceOnlyARowThatStoodStillForTheWholeWindowIsWrong) {
  spoil_three_rows();
  before_target_view = [&] {
    target_rows()[5]["b"] += "again";
    if (clock.elapsed() > 900ms) target_rows().erase(11);
  };
  PlainAligner by_time(viewers, clock, 1s);
  const TableReport report = compare(by_time);
  EXPECT_EQ(findings_of(report), (Lines{"missing id = 2", "undecided id = 5"}));
  EXPECT_EQ(report.why_undecided, "they kept changing");
}

}  // namespace
}  // namespace tandem::verify_tests
