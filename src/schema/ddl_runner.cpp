// Objects depend on each other in ways that their definitions do not show, so a working order is found by
// trial: a step that fails is tried again after the others, until a whole round gets no further. Then one
// step's `second_try` statements are run, and the rounds resume. Drops go first, since they free names, and
// annotations last.

#include "schema/ddl_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace tandem {
namespace {

using Role = DdlStep::Role;
using Outcome = DdlExecutor::Outcome;
using Failure = DdlResult::Failure;

bool frees_a_name(const DdlStep& step) { return step.role == Role::drop || step.role == Role::rename; }

class Runner {
 public:
  Runner(const Target& target, const std::vector<Alteration>& alterations, const DdlOptions& options)
      : target_(target), alterations_(alterations), options_(options) {}

  DdlResult run() {
    std::vector<DdlStep> late;
    std::vector<DdlStep> rest;
    for (DdlStep& step : target_.schema().plan(alterations_, options_)) {
      result_.planned.insert(step.alteration);
      (step.role == Role::drop ? pending_ : (step.is_late() ? late : rest)).push_back(std::move(step));
    }
    run_while_any_works();
    pending_.insert(pending_.end(), rest.begin(), rest.end());
    do {
      run_while_any_works();
    } while (give_one_a_second_try());
    for (const DdlStep& step : late) run_late(step);
    return std::move(result_);
  }

 private:
  void run_while_any_works() {
    for (size_t before = 0; before != pending_.size();) {
      before = pending_.size();
      result_.failures.clear();
      bool is_name_held = false;
      for (DdlStep& step : std::exchange(pending_, {})) {
        if (is_left_as_it_was(step)) continue;
        if (!result_.has_failed(step.alteration)) {
          const std::optional<Failure> failure = try_to_run(step, is_name_held);
          if (!failure) continue;
          note(*failure);
        }
        is_name_held = is_name_held || frees_a_name(step);
        pending_.push_back(std::move(step));
      }
    }
    if (pending_.empty()) result_.failures.clear();
  }

  void note(Failure failure) {
    result_.failures.push_back(failure);
    for (const size_t other : result_.failures.back().step.also_makes) {
      failure.step.alteration = other;
      if (!result_.has_failed(other)) result_.failures.push_back(failure);
    }
  }

  // Only each alteration's first pending step has been tried, so only that step gets a second try.
  bool give_one_a_second_try() {
    std::set<size_t> seen;
    bool is_name_held = false;
    for (auto step = pending_.begin(); step != pending_.end(); ++step) {
      DdlStep other = *step;
      other.statements = other.second_try;
      if (seen.insert(step->alteration).second && !other.statements.empty() &&
          !try_to_run(other, is_name_held)) {
        pending_.erase(step);
        result_.failures.clear();
        return true;
      }
      is_name_held = is_name_held || frees_a_name(*step);
    }
    return false;
  }

  // Runs an annotation or revocation, unless its object could not be created.
  void run_late(const DdlStep& step) {
    if (is_left_as_it_was(step)) return;
    const bool lacks_object = result_.has_failed(step.alteration) && !alterations_[step.alteration].before;
    if (lacks_object) return result_.unannotated.push_back({step, "its object is missing"});
    if (const std::optional<Failure> failure = try_to_run(step, false)) {
      (step.role == Role::revocation ? result_.failures : result_.unannotated).push_back(*failure);
    }
  }

  // Skips the remaining steps of a new object, and the parts of a new table, if the target had it already.
  bool is_left_as_it_was(const DdlStep& step) const {
    const Alteration& alteration = alterations_[step.alteration];
    return !alteration.before && (result_.existing.contains(step.alteration) ||
                                  existing_tables_.contains(alteration.latest().table));
  }

  // `is_held`: an earlier drop or rename is still pending, so an object that "exists already" may be the old
  // one that has yet to give up the name.
  std::optional<Failure> try_to_run(const DdlStep& step, bool is_held) {
    if (step.role == Role::replacement && options_.rows != DdlOptions::Rows::gone) return Failure{step};
    const Alteration& alteration = alterations_[step.alteration];
    try {
      log::debug("running{}", describe_steps({step}));
      const Outcome outcome = target_.ddl().run(step);
      if (step.outdates_rows) result_.outdating.insert(step.alteration);
      if (outcome != Outcome::existed || step.role != Role::create) return std::nullopt;
      if (is_held) return Failure{step, "its name is taken"};
      result_.existing.insert(step.alteration);
      if (alteration.kind() == ObjectKind::table && !alteration.before) {
        existing_tables_.insert(alteration.latest().table);
      }
      return std::nullopt;
    } catch (const Error& error) {
      if (!error.is_lasting()) throw;
      return Failure{step, error.what(), error.detail()};
    }
  }

  const Target& target_;
  const std::vector<Alteration>& alterations_;
  const DdlOptions& options_;
  std::vector<DdlStep> pending_;
  DdlResult result_;
  std::set<TableName> existing_tables_;
};

}  // namespace

bool DdlResult::has_failed(size_t alteration) const {
  return std::ranges::any_of(failures,
                             [&](const Failure& failure) { return failure.step.alteration == alteration; });
}

DdlResult run_ddl(const Target& target, const std::vector<Alteration>& alterations,
                  const DdlOptions& options) {
  return Runner(target, alterations, options).run();
}

std::string describe_steps(const std::vector<DdlStep>& steps) {
  return join(steps, "", [](const DdlStep& step) {
    const std::string_view text = trim(step.statements);
    return fmt::format("\n    {}{}", text, text.ends_with(';') ? "" : ";");
  });
}

}  // namespace tandem
