#include "config/config.h"

#include <gmock/gmock.h>

#include "config/sync_config.h"
#include "support.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string base = R"([database.a]
url = "sqlite:a.db"
[database.b]
url = "sqlite:b.db"
[capture.shop]
database = "a"
[apply.replica]
trail = "shop"
database = "b"
)";

std::string error_in(const std::string& text) {
  return error_of([&] { parse_config(text, "/etc/t.toml"); });
}

TEST(Config, PathsStartFromTheFilesFolder) {
  const Config config = parse_config(base, "/srv/t.toml");
  EXPECT_EQ(config.state_directory, "/srv/tandem-state");
  EXPECT_EQ(config.apply("replica").database.url().address, "sqlite:/srv/b.db");
  EXPECT_THAT(config.consumers_of("shop"), ElementsAre("replica"));
}

TEST(Config, EachMistakeNamesItsLineAndItsFix) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"cpy = \"none\"", "t.toml:10: unknown key \"cpy\"", "did you mean \"copy\""},
      {"copy = \"if_empty\"", "t.toml:10", "did you mean \"if-empty\""},
      {"copy = none", "t.toml:10", "straight quotes"},
      {"copy_workers = 0", "t.toml:10", "from 1 to 64"},
      {"copy_rate = \"1,5MB\"", "t.toml:10", "a number and a unit"},
      {"start_position = \"0/1\"", "t.toml:10", "add copy = \"none\""},
      {"include = [\"t\"]", "t.toml:10", "[{ table = "},
      {"include = []", "t.toml:10", "remove the key"},
      {"include = [{ table = 't', wher = 'a' }]", "t.toml:10", "did you mean \"where\""},
      {"state_dir = \"s\"", "t.toml:10", "top of the file"},
      {"[aply.x]", "t.toml:10", "did you mean \"apply\""},
      {"[apply.x]\ntrail = \"shp\"", "t.toml:11", "did you mean \"shop\""},
      {"[apply.x]\ntrail = \"shop\"", "t.toml:10", "lacks the key \"database\""},
      {"[apply.x]\ntrail = \"shop\"\ndatabase = \"a\"", "t.toml:12", "the same database"},
      {"[apply.Shop]", "t.toml:10", "two stages"},
      {"[capture.\"../x\"]", "t.toml:10", "letters, digits"},
      {"conflict = [{ table = 't', resolve = 'maximum' }]", "t.toml:10", "needs a column"},
      {"conflict = [{ table = 't', resolve = 'lattest' }]", "t.toml:10", "did you mean \"latest\""},
      {"conflict = [{ table = 't', on = ['update'], resolve = 'discard' }]", "t.toml:10", "update_missing"},
      {"conflict = [{ table = 't', on = ['unique'], resolve = 'latest' }]", "t.toml:10",
       "a rule of their own"},
      {"conflict = [{ table = 't', resolve = 'priority', priority = ['c'] }]", "[database.c]", "a, b"},
      {"conflict = [{ table = 't', columns = ['v'] }]", "t.toml:10", "names no method"},
      {"tombstone_retention = 'soon'", "t.toml:10", "30d"},
  };
  for (const auto& [addition, cause, fix] : cases) {
    EXPECT_THAT(error_in(base + addition), AllOf(HasSubstr(cause), HasSubstr(fix)));
  }
  EXPECT_THAT(error_in(""), HasSubstr("no stage"));
  EXPECT_THAT(error_in(std::string("\xff\xfe[\0", 4)), HasSubstr("save it as UTF-8"));
}

TEST(Config, DeepNestingIsRefused) {
  std::string key = "a";
  for (int part = 0; part < 200000; ++part) key += ".a";
  EXPECT_THAT(error_in(key + " = 1"), HasSubstr("at most 16 parts"));
  EXPECT_THAT(error_in("a = " + std::string(200000, '[')), HasSubstr("nested"));
}

TEST(Config, ABrokenLineWithAUrlIsNotQuoted) {
  EXPECT_THAT(error_in("url = \"postgresql://u:pw\\q@h/d\""),
              AllOf(HasSubstr("not valid TOML"), Not(HasSubstr("\\q"))));
}

TEST(Config, AVariableMayHoldAnyPassword) {
  setenv("TANDEM_TEST_PASSWORD", "a@b/c?d=%41", 1);
  std::string text = base;
  text.replace(text.find("sqlite:a.db"), 11, "postgresql://u:${TANDEM_TEST_PASSWORD}@h/d");
  EXPECT_EQ(parse_config(text, "t.toml").captures[0].database.url().secrets.at("password"), "a@b/c?d=%41");

  unsetenv("TANDEM_TEST_PASSWORD");
  const Config config = parse_config(text, "t.toml");
  EXPECT_THAT(error_of([&] { config.captures[0].database.url(); }),
              HasSubstr("TANDEM_TEST_PASSWORD is not set"));
}

TEST(SyncConfig, WhatWasTypedStaysText) {
  const std::string odd = "a\"\\\n${HOME}$${x}]";
  const SyncOptions options{.source = DatabaseUrl::parse("sqlite:/" + odd, "."),
                            .target = DatabaseUrl::parse("sqlite:/b.db", "."),
                            .tables = {odd},
                            .excluded = {"re:\\d"},
                            .start_position = "7"};
  const Config config = parse_config(write_sync_config(options, Secrets::as_variables), "t.toml");
  EXPECT_EQ(config.captures[0].database.url().address, "sqlite:/" + odd);
  EXPECT_THAT(config.captures[0].tables.include, ElementsAre(odd));
  EXPECT_THAT(config.captures[0].tables.exclude, ElementsAre("re:\\d"));
  EXPECT_EQ(config.applies[0].copy, CopyMode::none);
}

}  // namespace
}  // namespace tandem
