#include "verify/validation_record.h"

#include "compared.h"
#include "simulation/disk.h"

namespace tandem::verify_tests {
namespace {

class Recorded : public Compared {
 protected:
  // Settles the first `rows` keys, as a round of a validation does.
  void check(int64_t time_us, int64_t rows = 11) {
    std::vector<Suspect> suspects;
    for (int64_t key = 1; key <= rows; ++key) {
      const OwnedRow row = memory::row_of(pair.schema(), key, {});
      suspects.push_back({pair.id_of(row.view()), OwnedRow(row.view().first(1))});
    }
    TableReport report = new_report();
    settle({{{viewers, pair, {}}, suspects, &report}}, fence, {suspects.size()}, clock, {});
    record.note(report, suspects, {.time_us = time_us});
  }

  Lines kept() const {
    TableReport report = new_report();
    for (const auto& [id, row] : record.tables.at(name).rows) report.findings.push_back(row.finding);
    return findings_of(report);
  }

  TableName name{"public", "t"};
  ValidationRecord record;
  simulation::Disk disk{dice};
  TrailKeys keys;
};

TEST_F(Recorded, ComesBackFromItsFileWithItsFindingsAndItsPlaceInTheSweep) {
  spoil_three_rows();
  check(100);
  record.rounds = 7;
  record.trail_position = Position{42};
  record.cycle = {.start = {Position{40}, 90}, .table = name};
  Keys suspects;
  sweep_on({pair, true}, record.cycle->cursor, 6, hash_diff, into(suspects));
  record.save(disk, "/record", keys);

  record = ValidationRecord::load(disk, "/record", keys);
  EXPECT_EQ(kept(), (Lines{"missing id = 2", "different id = 5 in b", "extra id = 11"}));
  EXPECT_EQ(record.tables.at(name).rows.begin()->second.found.time_us, 100);
  EXPECT_EQ(record.rounds, 7U);
  EXPECT_EQ(record.trail_position, Position{42});
  EXPECT_EQ(record.cycle.value().start.position, Position{40});
  suspects.clear();
  EXPECT_EQ(sweep_on({pair, true}, record.cycle->cursor, 6, hash_diff, into(suspects)).checked, 4U);
  EXPECT_EQ(suspects, Keys{11});
}

TEST_F(Recorded, ADamagedFileIsNotTakenForACleanRecord) {
  record.save(disk, "/record", keys);
  std::string contents = disk.read_file("/record").value();
  contents.back() = static_cast<char>(contents.back() ^ 1);
  disk.replace_file("/record", contents);
  EXPECT_EQ(
      error_of([&] { ValidationRecord::load(disk, "/record", keys); }),
      operator_error("/record is damaged", "remove it; the validation then starts anew").cause_and_fix());
}

TEST_F(Recorded, AFaultStaysWhileItsRowIsUndecidedAndGoesOnceItIsEqual) {
  spoil_three_rows();
  check(100);
  source.update("t", 5, {});
  source.commit();
  target_rows().erase(11);
  check(200);
  EXPECT_EQ(kept(), (Lines{"missing id = 2", "different id = 5 in b"}));
}

TEST_F(Recorded, ACycleProvesTheTargetOnlyOnceItsFaultsAreGone) {
  record.watched[name] = {};
  record.pending = Moment{.time_us = 50};
  spoil_three_rows();
  check(100);
  record.verify();
  EXPECT_FALSE(record.verified);
  EXPECT_FALSE(record.watched[name].verified);
  target.committed.tables = source.tables();
  check(200);
  record.verify();
  EXPECT_EQ(record.verified.value().as_of.time_us, 50);
  EXPECT_EQ(record.watched[name].verified.value().time_us, 50);
}

TEST_F(Recorded, CountsTheFaultsThatItCannotKeepAndSpoilsTheCycle) {
  record.cycle.emplace();
  for (int64_t key = 11; key <= 1013; ++key) target_rows()[key] = {};
  check(100, 1013);
  EXPECT_EQ(record.count(true), 1000U);
  EXPECT_EQ(record.wrong_rows(), 1003U);
  EXPECT_EQ(record.cycle->gap, "public.t has more faults than are kept");
}

}  // namespace
}  // namespace tandem::verify_tests
