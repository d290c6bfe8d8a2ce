#include "engines/mysql/client/gtids.h"

#include <gtest/gtest.h>

namespace tandem::mysql {
namespace {

TEST(Gtids, MysqlsRangesGrowTogether) {
  const std::string server = "61616161-6161-6161-6161-616161616161";
  Gtids gtids = Gtids::parse(server + ":1-5:7");
  EXPECT_EQ(gtids.position(), Position::parse(server + ":1-5:7"));
  gtids.add_of_mysql(std::string(16, 'a'), 6);
  EXPECT_EQ(gtids.to_string(), server + ":1-7");
  EXPECT_EQ(gtids.position(), Position{7});
}

TEST(Gtids, MariadbsDomainsAddUpAndNeverGoBack) {
  Gtids gtids = Gtids::parse("0-1-10,\n7-2-5");
  EXPECT_EQ(gtids.position(), Position::parse("0-1-10,7-2-5"));
  EXPECT_FALSE(gtids.add_of_mariadb(7, 1, 5));
  EXPECT_TRUE(gtids.add_of_mariadb(7, 1, 8));
  EXPECT_EQ(gtids.to_string(), "0-1-10,7-1-8");
  EXPECT_EQ(gtids.position(), Position{18});
}

TEST(Gtids, AServerThatLacksACommitDoesNotContainIt) {
  const std::string server = "61616161-6161-6161-6161-616161616161";
  EXPECT_TRUE(Gtids::parse(server + ":1-9").contains(Gtids::parse(server + ":1-5:7")));
  EXPECT_FALSE(Gtids::parse(server + ":1-5:7-20").contains(Gtids::parse(server + ":1-7")));
  EXPECT_TRUE(Gtids::parse("0-2-11,7-2-5").contains(Gtids::parse("0-1-10")));
  EXPECT_FALSE(Gtids::parse("0-1-9").contains(Gtids::parse("0-1-10")));
  // Another server's commit of the same number.
  EXPECT_FALSE(Gtids::parse("0-2-10").contains(Gtids::parse("0-1-10")));
}

}  // namespace
}  // namespace tandem::mysql
