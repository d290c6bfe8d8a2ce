#include <gmock/gmock.h>

#include "base/parallel.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "support.h"

namespace tandem {
namespace {

using testing::HasSubstr;

TEST(Bytes, NumbersComeBackAtTheirLimits) {
  for (const uint64_t number : {0UL, 127UL, 128UL, 1UL << 35, ~0UL}) {
    std::string bytes;
    put_varint(bytes, number);
    EXPECT_EQ(bytes.size(), varint_size(number));
    put_fixed(bytes, number);
    ByteReader in(bytes, "test");
    EXPECT_EQ(in.varint(), number);
    EXPECT_EQ(in.fixed<uint64_t>(), number);
    EXPECT_TRUE(in.at_end());
  }
}

TEST(Bytes, BadInputIsRefused) {
  EXPECT_THAT(error_of([] { ByteReader("\x05xy", "it").string(); }), HasSubstr("ends too early"));
  EXPECT_THAT(error_of([] { ByteReader(std::string(11, '\xff'), "it").varint(); }), HasSubstr("too long"));
  EXPECT_THAT(error_of([] { ByteReader("\xff\xff\x7f", "it").count(); }), HasSubstr("larger than the data"));
  EXPECT_THAT(error_of([] { ByteReader("no end", "it").zero_terminated(); }), HasSubstr("ends too early"));
}

TEST(Units, Sizes) {
  EXPECT_EQ(parse_size("50GB"), 50 * gibibyte);
  EXPECT_EQ(parse_size(" 1.5 mib "), 1536 * kibibyte);
  EXPECT_EQ(parse_size("100"), 100);
  for (const char* bad : {"", "GB", "-1GB", "1,5GB", "nan", "inf", "1e9", "99999999TB"}) {
    EXPECT_EQ(parse_size(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(format_size(1536), "1.5 kB");
}

TEST(Units, Times) {
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("soon"), std::nullopt);
  EXPECT_EQ(format_time(951'782'400'000'001), "2000-02-29T00:00:00.000001Z");
}

TEST(Text, Utf8) {
  EXPECT_TRUE(is_valid_utf8("aé表😀"));
  for (const char* bad : {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"}) {
    EXPECT_FALSE(is_valid_utf8(bad));
  }
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  EXPECT_EQ(closest_match("Databse", {"trail", "database"}), "database");
  EXPECT_EQ(closest_match("colour", {"trail", "database"}), std::nullopt);
}

TEST(Process, ShellWordsStayText) {
  const std::string nasty = "it's $HOME `id` \"x\" \\";
  EXPECT_EQ(run_program({.arguments = {"sh", "-c", "printf %s " + shell_word(nasty)}}, {}).output, nasty);
}

TEST(Process, ReportsStatusAndBothOutputs) {
  const ProgramResult result = run_program(
      {.arguments = {"sh", "-c", "echo $GIVEN; echo no >&2; exit 4"}, .environment = {{"GIVEN", "yes"}}}, {});
  EXPECT_EQ(result.exit_status, 4);
  EXPECT_EQ(result.output + result.errors, "yes\nno\n");
  EXPECT_EQ(run_program({.arguments = {"/no/such/program"}}, {}).exit_status, 127);
}

TEST(Parallel, TheFirstFailureStopsTheOthers) {
  const auto work = [](size_t worker, const std::stop_token& stop) {
    if (worker == 1) throw operator_error("first");
    system_clock().sleep(1h, stop);
  };
  EXPECT_EQ(error_of([&] { run_in_parallel(3, {}, work); }), "first");
}

TEST(Files, ALockHasOneHolder) {
  const ScratchFolder folder;
  FileSystem& files = local_file_system();
  const std::string path = folder.path + "/lock";
  auto lock = files.try_lock(path);
  EXPECT_TRUE(files.is_locked(path));
  EXPECT_EQ(files.try_lock(path), nullptr);
  lock.reset();
  EXPECT_FALSE(files.is_locked(path));
}

}  // namespace
}  // namespace tandem
