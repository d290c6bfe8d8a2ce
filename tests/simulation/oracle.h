#pragma once

#include "scenario.h"

namespace tandem::simulation {

// Says what the target must hold, from the source's history and the manual. It runs none of Tandem's logic.
class Oracle {
 public:
  // Both must outlive it.
  Oracle(const Scenario& scenario, const SourceDatabase& source) : scenario_(scenario), source_(source) {}

  // For each commit on the target, once the first copy is whole. Returns what is wrong with it, if anything.
  std::string judge(const TargetDatabase::State& next);
  // With conflicts, `position` must have the commits of the last one that was judged.
  bool are_right(const Tables& on_target, Position position) const;
  // `on_target` was right until that row was written behind the apply's back.
  void note_stray_write(const Tables& on_target, const std::string& table, int64_t key);
  // Whether validation has ever had a reason to call the row wrong.
  bool has_strayed(const std::string& table, int64_t key) const { return strayed_.contains({table, key}); }

  // The source's tables as the rules show them, under their old names.
  Tables through_rules(Tables tables) const;
  std::string name_on_target(const std::string& table) const;

  // How often the target has rightly gone through each thing that is worth having seen.
  std::map<std::string, uint64_t> tally;

 private:
  using RowName = std::pair<std::string, int64_t>;

  void count(const Commit::Step& step);
  void resolve(const Commit& commit);
  void apply_or_park(const Commit& commit);

  const Scenario& scenario_;
  const SourceDatabase& source_;
  Position judged_;
  // From the first stray write on, the target is no longer a state of the source, and has a model of its own.
  std::optional<Tables> model_;
  std::set<RowName> strayed_;
  // The rows that parked transactions touch.
  std::set<RowName> held_;
  uint64_t conflicts_ = 0;
  uint64_t parked_ = 0;
};

}  // namespace tandem::simulation
