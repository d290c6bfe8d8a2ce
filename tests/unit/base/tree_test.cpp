#include "base/tree.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace tandem {
namespace {

TEST(Tree, NumbersKeepTheirDigits) {
  const std::string json =
      R"({"a":[0.10000000000000000000001,18446744073709551616,-9007199254740993],"b":null})";
  EXPECT_EQ(Tree::parse_json(json).to_json(), json);
}

TEST(Tree, TheLastOfEqualNamesCounts) {
  EXPECT_EQ(Tree::parse_json(R"({"a":"x","a":"y"})").text_of("a"), "y");
}

TEST(Tree, TextThatIsNotUnicodeBecomesHex) {
  EXPECT_EQ(Tree::of_text("a\xff").to_json(), R"({"hex":"61ff"})");
}

TEST(Tree, WhatLuaLeftAloneGetsItsKindBack) {
  Tree returned = Tree::parse_json(R"({"a":["12.50","1.5"],"o":[]})");
  returned.restore_kinds(Tree::parse_json(R"({"a":[12.50,2.5],"o":{}})"));
  EXPECT_EQ(returned.to_json(), R"({"a":[12.50,"1.5"],"o":{}})");
}

TEST(Tree, NestingIsLimited) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(Tree::parse_json(nested(deepest_tree)).to_json(), nested(deepest_tree));
  EXPECT_THROW(Tree::parse_json(nested(1'000'000)), Error);
}

}  // namespace
}  // namespace tandem
