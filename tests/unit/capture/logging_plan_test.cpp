#include "capture/logging_plan.h"

#include <gtest/gtest.h>

#include "memory/engine.h"
#include "support.h"

namespace tandem::capture_tests {
namespace {

using Places = std::vector<size_t>;

SourceTable wide_table() { return memory::list_tables_in({{"t", {1, {"a", "b", "c"}}}}).front(); }

TEST(LoggingPlan, TheFirstMatchingRuleListsTheOldColumnsBesideTheKey) {
  SourceTable table = wide_table();
  LoggingPlan({{"other", BeforeImage::key}, {"t", BeforeImage::listed, {"b"}}, {"*", BeforeImage::all}}, {},
              {})
      .shape(table);
  EXPECT_EQ(table.schema.before_image, BeforeImage::listed);
  EXPECT_EQ(table.unlisted, (Places{1, 3}));
}

TEST(LoggingPlan, RulesThatReadOldValuesGetThemUnlessTheUserChoseOtherwise) {
  const auto level_under = [](const std::vector<LoggingRule>& rules) {
    SourceTable table = wide_table();
    LoggingPlan(rules, {}, [](const SourceTable&) { return true; }).shape(table);
    return table.schema.before_image;
  };
  EXPECT_EQ(level_under({}), BeforeImage::all);
  EXPECT_EQ(level_under({{"t", BeforeImage::key}}), BeforeImage::key);
}

TEST(LoggingPlan, ConflictRulesTakeALooseKeyAndNoKeyMeansNoVersions) {
  const LoggingPlan plan({}, [](const SourceTable&) { return ConflictNeeds{true, true}; }, {});
  SourceTable keyless = wide_table();
  keyless.schema.key.clear();
  SourceTable loose = keyless;
  loose.loose_key = {2};
  EXPECT_EQ(plan.shape(loose), (TableShape{.substitute_key = {"b"}, .is_versioned = true}));
  EXPECT_EQ(loose.schema.key, Places{2});
  EXPECT_EQ(plan.shape(keyless), TableShape());
  EXPECT_EQ(keyless.schema.before_image, BeforeImage::all);
}

TEST(LoggingPlan, ATableWithAKeyTakesNoSubstitute) {
  SourceTable table = wide_table();
  const LoggingPlan plan({{.table = "t", .key = {"a"}}}, {}, {});
  EXPECT_EQ(error_of([&] { plan.shape(table); }),
            usage_error("public.t has a key, so it takes no substitute", "remove key from its logging rule")
                .cause_and_fix());
}

}  // namespace
}  // namespace tandem::capture_tests
