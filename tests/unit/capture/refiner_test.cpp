#include "capture/refiner.h"

#include "captured.h"

namespace tandem::capture_tests {
namespace {

// Shows a version by its time, and leaves out where transactions begin and end.
struct VersionedTranscript : ChangeSink {
  void begin(const TransactionHeader&) override {}
  void add(const Change& change) override {
    lines.push_back(Change{change.operation, change.schema, change.before, change.after}.describe());
    if (change.version != nullptr) lines.back() += " at " + std::to_string(change.version->time_us);
    if (change.is_bare_tombstone) lines.back() += ", bare";
  }
  void commit() override {}

  Lines lines;
};

class Refined : public testing::Test {
 protected:
  Refined() { refiner.deliver_to(out); }

  OwnedRow row(int64_t key, const std::string& value) const {
    return memory::row_of(*table, key, {{"v", value}});
  }

  void add(Operation operation, const OwnedRow& before, const OwnedRow& after) {
    refiner.add({operation, &table, before.view(), after.view()});
  }

  void add_version(int64_t key, const Version& version) {
    refiner.add({Operation::insert, &versions, {}, version_row(*table, row(key, "").view(), version).view()});
  }

  simulation::Dice dice{1};
  simulation::Disk disk{dice};
  SharedSchema table = two_columns();
  SharedSchema versions = std::make_shared<const TableSchema>(version_schema(*table));
  VersionedTranscript out;
  Refiner refiner{{.copies = false, .tags = {"shared"}}, disk, "/"};
};

TEST_F(Refined, LeavesOutCopiesAndTagsThatWereNotAskedFor) {
  int64_t key = 0;
  for (const Provenance& provenance : std::vector<Provenance>{
           {}, {.tag = "local"}, {.tag = "shared"}, {.origin = "far", .is_copy = true}, {.origin = "far"}}) {
    refiner.begin({.provenance = provenance});
    add(Operation::insert, {}, row(++key, "a"));
    refiner.commit();
  }
  EXPECT_EQ(out.lines,
            (Lines{"insert public.t new (id = 1, v = 'a')", "insert public.t new (id = 3, v = 'a')",
                   "insert public.t new (id = 5, v = 'a')"}));
}

TEST_F(Refined, KeepsOnlyListedColumnsInOldRows) {
  TableSchema logged = *table;
  logged.before_image = BeforeImage::all;
  table = std::make_shared<const TableSchema>(logged);
  refiner.set_shape(*table, {.listed = Lines{"id"}});
  refiner.begin({});
  add(Operation::update, row(1, "old"), row(1, "new"));
  EXPECT_EQ(out.lines, Lines{"update public.t old (id = 1) new (id = 1, v = 'new')"});
}

TEST_F(Refined, SplitsAMoveOfAVersionedRowSoThatEachKeyHasItsOwnVersion) {
  refiner.set_shape(*table, {.is_versioned = true});
  refiner.begin({});
  add_version(1, {.time_us = 10, .deleted = true});
  add_version(2, {.time_us = 20});
  add(Operation::update, row(1, "a"), row(2, "a"));
  refiner.commit();
  EXPECT_EQ(out.lines, (Lines{"delete public.t old (id = 1, v = 'a') at 10",
                              "insert public.t new (id = 2, v = 'a') at 20"}));
}

TEST_F(Refined, HandsOverATombstoneThatNoChangeCarriedAndForgetsVersionsAtTheCommit) {
  refiner.set_shape(*table, {.is_versioned = true});
  refiner.begin({});
  add_version(1, {.time_us = 10, .deleted = true});
  add_version(2, {.time_us = 20});
  refiner.commit();
  refiner.begin({});
  add(Operation::insert, {}, row(2, "a"));
  refiner.commit();
  EXPECT_EQ(out.lines,
            (Lines{"delete public.t old (id = 1) at 10, bare", "insert public.t new (id = 2, v = 'a')"}));
}

}  // namespace
}  // namespace tandem::capture_tests
