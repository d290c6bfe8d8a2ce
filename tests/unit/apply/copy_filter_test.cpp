#include "apply/transaction/copy_filter.h"

#include <gtest/gtest.h>

#include "support.h"

namespace tandem {
namespace {

class CopyFilterTest : public testing::Test {
 protected:
  std::string pass(uint64_t position, Operation operation, const std::vector<Value>& before,
                   const std::vector<Value>& after) {
    const auto change = filter.pass({.position = {position}}, {operation, &schema, before, after});
    return change ? change->describe() : "nothing";
  }

  SharedSchema schema = two_columns();
  // Keys below 100 were copied at position 10, and the rest at 20.
  CopyFilter filter{{.position = {10}, .ranges = {{{.high = 99}, {10}}, {{.low = 100}, {20}}}}};
  std::vector<Value> early = {integer("99"), text("a")};
  std::vector<Value> late = {integer("100"), text("a")};
};

TEST_F(CopyFilterTest, ARangeShowsTheCommitsUpToAndIncludingItsPosition) {
  EXPECT_EQ(pass(10, Operation::insert, {}, early), "nothing");
  EXPECT_NE(pass(11, Operation::insert, {}, early), "nothing");
  EXPECT_EQ(pass(20, Operation::erase, late, {}), "nothing");
  EXPECT_NE(pass(21, Operation::erase, late, {}), "nothing");
}

TEST_F(CopyFilterTest, AMoveBetweenRangesKeepsTheHalfThatIsNews) {
  EXPECT_EQ(pass(15, Operation::update, early, late), "delete public.t old (id = 99, v = 'a')");
  EXPECT_EQ(pass(15, Operation::update, late, {integer("1"), Value()}),
            "insert public.t new (id = 1, v = 'a')");
}

TEST_F(CopyFilterTest, WhatCannotBeSplitNeedsANewCopy) {
  EXPECT_THROW(pass(15, Operation::update, {integer("100"), Value()}, {integer("1"), Value()}), NeedsNewCopy);
  EXPECT_THROW(pass(15, Operation::truncate, {}, {}), NeedsNewCopy);
  EXPECT_EQ(pass(21, Operation::truncate, {}, {}), "truncate public.t");
}

TEST_F(CopyFilterTest, APositionInsideMergedCommitsIsRefused) {
  const Change change{Operation::insert, &schema, {}, late};
  EXPECT_TRUE(filter.pass({.position = {25}, .merged_after = Position{20}}, change));
  EXPECT_THROW(filter.pass({.position = {25}, .merged_after = Position{19}}, change), Error);
}

}  // namespace
}  // namespace tandem
