#include "compared.h"
#include "verify/sweep.h"

namespace tandem::verify_tests {
namespace {

using Hashed = Compared;
using Swept = Compared;

TEST_F(Hashed, SuspectsJustTheRowsThatDifferWhereverTheyAreHashed) {
  spoil_three_rows();
  // In a bucket that only the target has.
  for (const int64_t key : {4, 8}) source.erase("t", key);
  source.commit();
  for (const bool in_servers : {false, true}) {
    Keys suspects;
    HashDiff sieve(viewers, {.hashes_in_servers = in_servers}, clock, {});
    EXPECT_EQ(sieve.find_suspects(pair, {}, into(suspects)), 8U);
    EXPECT_EQ(suspects, (Keys{2, 4, 5, 8, 11}));
  }
}

TEST_F(Hashed, TellsNullFromEmptyAndSeesValuesThatChangedPlaces) {
  source.update("t", 1, {{"a", ""}});
  source.commit();
  target_rows()[1] = {};
  target_rows()[2] = {{"a", "y"}, {"b", "x"}};
  target_rows()[3] = {{"a", "xy"}, {"b", ""}};
  Keys suspects;
  hash_diff.find_suspects(pair, {}, into(suspects));
  EXPECT_EQ(suspects, (Keys{1, 2, 3}));
}

TEST_F(Hashed, PassesOverIgnoredColumnsButNeverTheKey) {
  spoil_three_rows();
  Keys suspects;
  hash_diff.find_suspects(pair_with({.ignored = {"id", "b"}}), {}, into(suspects));
  EXPECT_EQ(suspects, (Keys{2, 11}));
}

TEST_F(Hashed, SaysOnWhichSideAnErrorHappened) {
  target.committed.tables.at("t").drop_column("b");
  EXPECT_EQ(error_of([&] { hash_diff.find_suspects(pair, {}, {}); }), "on the target: there is no column b");
}

TEST_F(Swept, GoesThroughIntegerKeysInRangesThatCoverBothSidesOnce) {
  spoil_three_rows();
  SweepCursor cursor;
  Keys suspects;
  std::vector<uint64_t> checked;
  while (cursor.leg != SweepCursor::Leg::done) {
    checked.push_back(sweep_on({pair, true}, cursor, 4, hash_diff, into(suspects)).checked);
  }
  EXPECT_EQ(checked, (std::vector<uint64_t>{4, 4, 2}));
  EXPECT_EQ(suspects, (Keys{2, 5, 11}));
}

TEST_F(Swept, EndsAPassEvenIfTheTableGrowsFasterThanItGoes) {
  SweepCursor cursor;
  Keys suspects;
  int steps = 0;
  for (int64_t key = 11; cursor.leg != SweepCursor::Leg::done && steps < 10; ++steps) {
    sweep_on({pair, true}, cursor, 4, hash_diff, into(suspects));
    for (int rows = 0; rows < 8; ++rows) source.insert("t", key++, {});
    source.commit();
  }
  EXPECT_EQ(steps, 3);
}

TEST_F(Swept, PagesThroughOtherKeysOnEachSideInTurn) {
  spoil_three_rows();
  TableSchema schema = pair.schema();
  schema.columns.front().type = LogicalType::decimal;
  const WatchedTable table{{{schema, schema}, {}}, true};
  SweepCursor cursor;
  std::vector<Keys> suspects;
  uint64_t checked = 0;
  while (cursor.leg != SweepCursor::Leg::done) {
    checked += sweep_on(table, cursor, 6, hash_diff, into(suspects.emplace_back())).checked;
  }
  EXPECT_EQ(suspects, (std::vector<Keys>{{2, 5}, {}, {5}, {11}}));
  EXPECT_EQ(checked, 10U);
}

}  // namespace
}  // namespace tandem::verify_tests
