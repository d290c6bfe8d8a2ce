#include "rules/table_filter.h"

#include <gmock/gmock.h>

#include "support.h"

namespace tandem {
namespace {

const TableAliases orders{{"public.orders"}, {"orders"}};
const TableAliases odd{{"Sales.größe*(1)"}, {}};
const TableAliases partition{{"public.events_1", "public.events"}, {"events_1", "events"}};

TEST(TablePattern, MatchesWholeNames) {
  for (const char* pattern :
       {"*", "orders", "public.*", "*.ord?rs", "[m-p]rders", "[!a]rders", "re:public\\.(orders|items)"}) {
    EXPECT_TRUE(TablePattern(pattern).matches(orders)) << pattern;
  }
  for (const char* pattern : {"order", "Orders", "publicxorders", "re:ord", "sales.*", ""}) {
    EXPECT_FALSE(TablePattern(pattern).matches(orders)) << pattern;
  }
}

TEST(TablePattern, TakesOtherCharactersAsTheyAre) {
  EXPECT_TRUE(TablePattern("Sales.gr?ße\\*(1)").matches(odd));
  EXPECT_FALSE(TablePattern("größe*").matches(odd));
  EXPECT_TRUE(TablePattern(TablePattern::only("a*[b]?\\")).matches({{"a*[b]?\\"}, {}}));
  EXPECT_FALSE(TablePattern(TablePattern::only("a*")).matches({{"ab"}, {}}));
}

TEST(TableFilter, ExclusionWinsAndAPartitionFollowsItsParent) {
  EXPECT_TRUE(TableFilter({"events"}, {}).selects(partition));
  EXPECT_FALSE(TableFilter({"*"}, {"public.events"}).selects(partition));
  EXPECT_TRUE(TableFilter({}, {"events"}).selects(orders));
}

TEST(TableFilter, EveryPatternMustMatchSomething) {
  EXPECT_EQ(error_of([] { TableFilter({"orders"}, {"Sales.*"}).require_matches({orders, odd}); }), "");
  EXPECT_THAT(error_of([] {
                TableFilter({"orders", "public.Orders"}, {}).require_matches({orders});
              }),
              testing::HasSubstr("did you mean \"public.orders\""));
}

}  // namespace
}  // namespace tandem
