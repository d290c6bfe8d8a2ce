#include <fcntl.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <random>

#include "base/descriptor.h"
#include "support.h"
#include "trail/trail_reader.h"
#include "trail/trail_writer.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string noise(size_t size) {
  std::mt19937 chance(size);
  std::string bytes(size, 0);
  for (char& byte : bytes) byte = static_cast<char>(chance());
  return bytes;
}

class TrailTest : public testing::Test {
 protected:
  TrailTest() { trail.create("origin", {{10}, "start"}); }

  void add(TrailWriter& writer, uint64_t position, std::string_view content = "v") const {
    const std::vector<Value> row = {integer("1"), text(content)};
    writer.begin({.position = {position}});
    writer.add({Operation::insert, &schema, {}, row});
    writer.commit();
  }

  // Each in a group of its own. A segment size of 1 also puts each in a segment of its own.
  void write(std::initializer_list<uint64_t> positions, uint64_t segment_bytes = mebibyte) const {
    TrailWriter writer(trail, segment_bytes);
    for (const uint64_t position : positions) {
      add(writer, position);
      writer.sync({{position}, "token"});
    }
    writer.persist();
  }

  std::vector<uint64_t> read(uint64_t after = 10) const {
    std::vector<uint64_t> positions;
    TrailReader reader(trail, {after});
    while (const TransactionHeader* header = reader.next_transaction()) {
      positions.push_back(header->position.ordinal);
    }
    return positions;
  }

  std::string contents(const std::string& path) const { return files.read_file(path).value_or(""); }

  FileSystem& files = local_file_system();
  ScratchFolder folder;
  Trail trail{files, folder.path + "/trail"};
  SharedSchema schema = two_columns();
};

TEST_F(TrailTest, ReadersSeeOnlyWhatIsSynced) {
  TrailWriter writer(trail, gibibyte);
  TrailReader reader(trail, {10});
  add(writer, 11, noise(mebibyte));
  reader.refresh();
  EXPECT_EQ(reader.next_transaction(), nullptr);
  writer.sync({{15}});
  reader.refresh();
  ASSERT_NE(reader.next_transaction(), nullptr);
  EXPECT_EQ(reader.next_transaction(), nullptr);
  EXPECT_EQ(reader.position(), Position{15});
}

TEST_F(TrailTest, AHeaderAndALargeValueComeBackWhole) {
  const TransactionHeader header{
      {11, Position::Notation::lsn},
      -5,
      77,
      Position{10},
      {"north", {3}, {4}, Position{2}, {1}, {"hub", "south"}, true, "tag", {{"user", "app"}}}};
  const std::string large = noise(9 * mebibyte);
  const std::vector<Value> before = {integer("1"), Value()};
  const std::vector<Value> after = {Value::null(), Value(Value::Form::bytes, large)};
  TrailWriter writer(trail, mebibyte);
  writer.begin(header);
  writer.add({Operation::update, &schema, before, after});
  writer.commit();
  writer.sync({{11}});

  TrailReader reader(trail, {10});
  EXPECT_EQ(*reader.next_transaction(), header);
  const Change& change = *reader.next_change();
  EXPECT_EQ(change.table(), *schema);
  EXPECT_TRUE(std::ranges::equal(change.before, before) && std::ranges::equal(change.after, after));
}

TEST_F(TrailTest, AChangeIsReadWithTheSchemaOfItsOwnTime) {
  write({11});
  TableSchema renamed = *schema;
  renamed.columns[1].name = "w";
  schema = std::make_shared<const TableSchema>(renamed);
  write({12});
  TrailReader reader(trail, {10});
  for (const char* name : {"v", "w"}) {
    reader.next_transaction();
    EXPECT_EQ(reader.next_change()->table().columns[1].name, name);
  }
}

TEST_F(TrailTest, ALimitStopsBeforeALaterTransaction) {
  write({11, 20});
  TrailReader reader(trail, {10});
  EXPECT_NE(reader.next_transaction(Position{15}), nullptr);
  EXPECT_EQ(reader.next_transaction(Position{15}), nullptr);
  EXPECT_EQ(reader.position(), Position{15});
  EXPECT_EQ(reader.next_transaction()->position, Position{20});
}

TEST_F(TrailTest, AnUnfinishedTransactionIsCut) {
  write({11});
  {
    TrailWriter writer(trail, gibibyte);
    add(writer, 12, noise(mebibyte));
  }
  EXPECT_GT(trail.size_bytes(), 512 * kibibyte);
  EXPECT_EQ(TrailWriter(trail, gibibyte).synced().token, "token");
  EXPECT_LT(trail.size_bytes(), kibibyte);
  write({12});
  EXPECT_THAT(read(), ElementsAre(11, 12));
}

TEST_F(TrailTest, ATailTornAtAnyByteIsCutAndAWholeOneKept) {
  write({11});
  const std::string head = contents(trail.head_path());
  const size_t synced_size = trail.size_bytes();
  write({12});
  const std::string segment = contents(trail.segment_path(1));
  for (size_t size = synced_size; size <= segment.size(); ++size) {
    files.replace_file(trail.head_path(), head);
    files.replace_file(trail.segment_path(1), segment.substr(0, size));
    EXPECT_EQ(TrailWriter(trail, mebibyte).synced().position.ordinal, size == segment.size() ? 12 : 11);
    EXPECT_EQ(read().size(), size == segment.size() ? 2 : 1);
  }
}

TEST_F(TrailTest, AnyFlippedByteInTheSyncedPartIsReported) {
  write({11, 12});
  const std::string segment = contents(trail.segment_path(1));
  for (size_t at = 0; at < segment.size(); ++at) {
    std::string damaged = segment;
    damaged[at] ^= 0x10;
    files.replace_file(trail.segment_path(1), damaged);
    EXPECT_THAT(error_of([&] { read(); }), HasSubstr("damaged")) << at;
    EXPECT_THAT(error_of([&] { const TrailWriter writer(trail, mebibyte); }), HasSubstr("damaged")) << at;
    EXPECT_EQ(contents(trail.segment_path(1)), damaged);
  }
}

TEST_F(TrailTest, ASyncedSegmentCutAtAnyByteIsReported) {
  write({11, 12}, 1);
  const std::string segment = contents(trail.segment_path(1));
  for (size_t size = 0; size < segment.size(); ++size) {
    files.replace_file(trail.segment_path(1), segment.substr(0, size));
    EXPECT_THAT(error_of([&] { read(); }), HasSubstr("damaged")) << size;
  }
}

TEST_F(TrailTest, AMissingSegmentIsReported) {
  write({11, 12, 13}, 1);
  files.remove(trail.segment_path(2));
  EXPECT_THAT(error_of([&] { read(); }), HasSubstr("2.segment: it is missing"));
  files.remove(trail.segment_path(4));
  EXPECT_THAT(error_of([&] { const TrailWriter writer(trail, 1); }), HasSubstr("4.segment: it is missing"));
}

TEST_F(TrailTest, AReaderWithoutACursorThatIsOvertakenIsNotToldOfDamage) {
  write({11, 12, 13}, 1);
  TrailReader reader(trail, {10});
  reader.next_transaction();
  trail.write_cursor("apply", {13});
  trail.prune({});
  EXPECT_THAT(error_of([&] { reader.next_transaction(); }), HasSubstr("has moved on"));
}

TEST_F(TrailTest, ASegmentOfAnotherTrailIsReported) {
  write({11, 12}, 1);
  const std::string foreign = contents(trail.segment_path(2));
  trail.remove();
  trail.create("origin", {{10}});
  write({11, 12}, 1);
  files.replace_file(trail.segment_path(2), foreign);
  EXPECT_THAT(error_of([&] { read(); }), HasSubstr("another trail"));
}

TEST_F(TrailTest, OneTornHeadSlotIsSurvivedAndAllAreReported) {
  write({11, 12});
  const std::string head = contents(trail.head_path());
  for (size_t slot = 0; slot < 3; ++slot) {
    std::string torn = head;
    torn.replace(slot * 4096, 30, std::string(30, 'x'));
    files.replace_file(trail.head_path(), torn);
    EXPECT_THAT(read(), ElementsAre(11, 12));
  }
  files.replace_file(trail.head_path(), std::string(head.size(), 0));
  EXPECT_THAT(error_of([&] { read(); }), HasSubstr("none of its slots"));
}

TEST_F(TrailTest, ANewerFormatIsRefusedByName) {
  std::string newer = "TNDMHEAD";
  put_fixed<uint32_t>(newer, 2);
  put_fixed<uint32_t>(newer, 0);
  put_fixed(newer, checksum("", checksum(newer)));
  files.replace_file(trail.head_path(), newer);
  EXPECT_THAT(error_of([&] { read(); }), HasSubstr("format version 2"));
}

TEST_F(TrailTest, ASegmentGoesOnlyOnceEveryConsumerIsPastIt) {
  write({11, 12, 13}, 1);
  trail.prune({});
  trail.write_cursor("fast", {13});
  trail.prune({"fast", "slow"});
  EXPECT_THAT(trail.segment_numbers(), ElementsAre(1, 2, 3, 4));
  trail.write_cursor("slow", {11});
  trail.prune({"fast"});
  EXPECT_THAT(read(11), ElementsAre(12, 13));
  EXPECT_THAT(error_of([&] { read(10); }), HasSubstr("the trail starts at 11"));
}

TEST_F(TrailTest, AFailedSyncStopsTheWriterAndNothingIsAcknowledged) {
  TrailWriter writer(trail, mebibyte);
  // The kernel refuses to sync a device that stores nothing.
  const std::string path = std::filesystem::canonical(trail.segment_path(1));
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    if (std::filesystem::read_symlink(entry, ignored) != path) continue;
    const Descriptor nowhere(open("/dev/null", O_WRONLY));
    dup2(nowhere.get(), std::stoi(entry.path().filename()));
  }
  add(writer, 11);
  EXPECT_THAT(error_of([&] { writer.sync({{11}}); }), HasSubstr("cannot sync"));
  EXPECT_THROW(writer.sync({{11}}), Error);
  EXPECT_THROW(writer.persist(), Error);
  EXPECT_EQ(trail.head().position, Position{10});
}

TEST_F(TrailTest, WhatIsWrittenIsReadFromAnyPositionAcrossSegmentsAndRestarts) {
  EXPECT_TRUE(rc::check([&] {
    trail.remove();
    trail.create("origin", {{10}});
    std::optional<TrailWriter> writer(std::in_place, trail, 300);
    std::map<uint64_t, std::string> written;
    uint64_t position = 10;
    for (int steps = *rc::gen::inRange(1, 30); steps > 0; --steps) {
      position += *rc::gen::inRange(1, 4);
      written[position] = noise(*rc::gen::weightedElement<size_t>({{10, 0}, {30, 70}, {1, 262130}}) +
                                *rc::gen::inRange(0, 20));
      add(*writer, position, written[position]);
      if (steps > 1 && *rc::gen::arbitrary<bool>()) continue;
      writer->sync({{position += *rc::gen::inRange(0, 2)}});
      if (*rc::gen::arbitrary<bool>()) writer.emplace(trail, 300);
    }
    TrailReader reader(trail, {10});
    for (int seeks = 0; seeks < 3; ++seeks) {
      const auto after = *rc::gen::inRange<uint64_t>(10, position + 1);
      reader.seek({after});
      std::map<uint64_t, std::string> got;
      while (const TransactionHeader* header = reader.next_transaction()) {
        got[header->position.ordinal] = reader.next_change()->after[1].content();
      }
      RC_ASSERT(got == std::map(written.upper_bound(after), written.end()));
      RC_ASSERT(reader.position().ordinal == position);
    }
  }));
}

}  // namespace
}  // namespace tandem
