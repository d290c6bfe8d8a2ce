#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "memory/engine.h"
#include "simulation/scheduler.h"
#include "support.h"
#include "verify/comparer.h"
#include "verify/in_flight_changes.h"

namespace tandem::verify_tests {

using Lines = std::vector<std::string>;
using Keys = std::set<int64_t>;

// Like a fence, it knows which rows are on their way: those of the commits after the target's position.
class LogAligner : public PlainAligner {
 public:
  LogAligner(BySide<Viewer*> viewers, Clock& clock, const memory::SourceDatabase& source,
             const memory::TargetDatabase& target)
      : PlainAligner(viewers, clock), source_(source), target_(target) {}

  bool is_exact() const override { return true; }

  std::vector<InFlightRows> in_flight_rows(const std::vector<const TablePair*>& tables) override {
    InFlightChanges in_flight(tables);
    for (auto commit = source_.after(target_.committed.position.value_or(Position()));
         commit != source_.log.end(); ++commit) {
      for (const memory::Commit::Step& step : commit->steps) {
        are_parked ? in_flight.add_parked(step.change(), Side::source)
                   : in_flight.add_moving(step.change(), Side::source);
      }
    }
    after_look(++looks);
    return in_flight.take();
  }

  bool are_parked = false;
  int looks = 0;
  // The views are still open, and do not show what it writes.
  std::function<void(int look)> after_look = [](int) {};

 private:
  const memory::SourceDatabase& source_;
  const memory::TargetDatabase& target_;
};

// Two databases that start alike: the table "t" has the keys 1 to 10, and the columns "a" and "b".
class Compared : public testing::Test {
 protected:
  static memory::Tables ten_rows() {
    memory::Table table{1, {"a", "b"}};
    for (int64_t key = 1; key <= 10; ++key) table.rows[key] = {{"a", "x"}, {"b", "y"}};
    return {{"t", table}};
  }

  static TablePair pair_with(const PairTerms& terms) {
    const TableSchema schema = memory::schema_of("t", ten_rows().at("t"));
    return {{schema, schema}, terms};
  }

  static std::function<void(Suspect)> into(Keys& keys) {
    return [&keys](const Suspect& suspect) { keys.insert(memory::key_of(suspect.key.view().data())); };
  }

  static Lines findings_of(TableReport report) {
    std::ranges::sort(report.findings, precedes);
    Lines lines;
    for (const RowFinding& finding : report.findings) {
      lines.push_back(std::string(name_of(finding.verdict)) + " " + finding.describe(report.identifying));
    }
    return lines;
  }

  std::map<int64_t, memory::Cells>& target_rows() { return target.committed.tables.at("t").rows; }

  void spoil_three_rows() {
    target_rows().erase(2);
    target_rows()[5]["b"] = "spoilt";
    target_rows()[11] = {};
  }

  TableReport new_report() const { return {pair.schema().name, pair.identifying_names()}; }

  TableReport compare(SnapshotAligner& with, const CompareSettings& settings = {}) {
    TableReport report = new_report();
    Comparer comparer(hash_diff, with, settings, clock, {});
    while (!report.is_finished) comparer.compare_next_part(pair, report);
    return report;
  }

  simulation::Dice dice{1};
  simulation::Scheduler clock{dice};
  memory::Server server;
  memory::SourceDatabase source{server, ten_rows()};
  memory::TargetDatabase target{server, {ten_rows()}};
  std::function<void()> before_target_view = [] {};
  std::unique_ptr<Viewer> source_viewer =
      memory::connect_as_viewer(server, [this] { return memory::Showing{source.tables()}; });
  std::unique_ptr<Viewer> target_viewer = memory::connect_as_viewer(server, [this] {
    before_target_view();
    return memory::Showing{target.committed.tables};
  });
  BySide<Viewer*> viewers{source_viewer.get(), target_viewer.get()};
  HashDiff hash_diff{viewers, {}, clock, {}};
  LogAligner fence{viewers, clock, source, target};
  TablePair pair = pair_with({});
};

}  // namespace tandem::verify_tests
