#include "copy/ddl_runner.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace tandem {
namespace {

using Role = DdlStep::Role;
using Outcome = SchemaEditor::Outcome;

bool frees_a_name(const DdlStep& step) { return step.role == Role::drop || step.role == Role::rename; }

class Runner {
 public:
  Runner(SchemaEditor& editor, const std::vector<Alteration>& alterations, const DdlOptions& options)
      : editor_(editor), alterations_(alterations), options_(options) {}

  DdlResult run() {
    std::vector<DdlStep> steps = editor_.plan(alterations_, options_);
    std::vector<DdlStep> annotations;
    std::vector<DdlStep> pending;
    std::vector<DdlStep> rest;
    for (DdlStep& step : steps) {
      (step.role == Role::drop ? pending : (step.role == Role::annotation ? annotations : rest))
          .push_back(std::move(step));
    }
    run_while_any_works(pending);
    pending.insert(pending.end(), rest.begin(), rest.end());
    run_while_any_works(pending);
    for (const DdlStep& step : annotations) {
      if (result_.failures.contains(step.alteration) || is_left_as_it_was(step)) continue;
      if (const auto why = try_to_run(step, false)) {
        log::warning("going on without this, since {}:{}", *why, describe_steps({step}));
      }
    }
    return std::move(result_);
  }

 private:
  void run_while_any_works(std::vector<DdlStep>& pending) {
    for (size_t before = 0; before != pending.size();) {
      before = pending.size();
      result_.failures.clear();
      bool is_name_held = false;
      for (DdlStep& step : std::exchange(pending, {})) {
        if (is_left_as_it_was(step)) continue;
        const auto why = result_.failures.contains(step.alteration) ? std::optional<std::string>("")
                                                                    : try_to_run(step, is_name_held);
        if (!why) continue;
        result_.failures.try_emplace(step.alteration, DdlResult::Failure{step, *why});
        for (const size_t other : step.also_makes) {
          result_.failures.try_emplace(other, DdlResult::Failure{step, *why});
        }
        is_name_held = is_name_held || frees_a_name(step);
        pending.push_back(std::move(step));
      }
    }
  }

  // Nothing is added to an object that the target had.
  bool is_left_as_it_was(const DdlStep& step) const {
    const Alteration& alteration = alterations_[step.alteration];
    return !alteration.before && (result_.existing.contains(step.alteration) ||
                                  existing_tables_.contains(alteration.latest().table));
  }

  // Returns why not. While a name `is_held`, what seems to exist may be the object that has yet to give it
  // up.
  std::optional<std::string> try_to_run(const DdlStep& step, bool is_held) {
    if (step.role == Role::replacement && options_.rows != DdlOptions::Rows::gone) return "";
    const Alteration& alteration = alterations_[step.alteration];
    try {
      log::debug("running{}", describe_steps({step}));
      const Outcome outcome = editor_.run(step);
      if (step.outdates_rows) result_.outdating.insert(step.alteration);
      if (outcome != Outcome::existed || step.role != Role::create) return std::nullopt;
      if (is_held) return "its name is taken";
      result_.existing.insert(step.alteration);
      if (alteration.kind() == ObjectKind::table && !alteration.before) {
        existing_tables_.insert(alteration.latest().table);
      }
      return std::nullopt;
    } catch (const Error& error) {
      if (!error.is_lasting()) throw;
      return error.what();
    }
  }

  SchemaEditor& editor_;
  const std::vector<Alteration>& alterations_;
  const DdlOptions& options_;
  DdlResult result_;
  std::set<TableName> existing_tables_;
};

}  // namespace

DdlResult run_ddl(SchemaEditor& editor, const std::vector<Alteration>& alterations,
                  const DdlOptions& options) {
  return Runner(editor, alterations, options).run();
}

std::string describe_steps(const std::vector<DdlStep>& steps) {
  return join(steps, "", [](const DdlStep& step) {
    const std::string_view text = trim(step.statements);
    return fmt::format("\n    {}{}", text, text.ends_with(';') ? "" : ";");
  });
}

}  // namespace tandem
