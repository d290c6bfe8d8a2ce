#include "schema/schema_builder.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "schema/omissions.h"

namespace tandem {

SchemaBuilder::SchemaBuilder(Target& target, FencingToken fencing_token, const WriterPool& pool)
    : target_(target), fencing_token_(fencing_token), pool_(pool) {
  for (const SchemaStep& step : CopyRecords(target, pool.apply_id).read_steps()) pending_[step.number] = step;
}

void SchemaBuilder::run(SchemaStep::Phase phase, const std::stop_token& stop) {
  run_side_by_side(phase, stop);
  // A materialized view may read another through a function, which no catalog shows, so retry in rounds.
  for (size_t before = 0; phase == SchemaStep::Phase::statistics && before != pending_.size();) {
    before = pending_.size();
    for (const auto& [number, step] : std::map(pending_)) {
      if (step.phase == phase && pending_.contains(number)) try_step(target_, fencing_token_, step);
    }
  }
  for (auto next = pending_.begin(); next != pending_.end();) {
    const SchemaStep step = next->second;
    if (step.phase == phase) run_step(target_, fencing_token_, step);
    next = pending_.upper_bound(step.number);
  }
}

void SchemaBuilder::run_side_by_side(SchemaStep::Phase phase, const std::stop_token& stop) {
  std::vector<SchemaStep> steps;
  std::set<uint64_t> busy_tables;
  for (const auto& [number, step] : pending_) {
    const bool owner_exists = !step.owner || !pending_.contains(*step.owner);
    if (step.phase != phase || !step.parallel || !owner_exists) continue;
    // Where DDL commits by itself, two statements on one table would deadlock.
    if (!step.owner || !target_.ddl().commits_each_change() || busy_tables.insert(*step.owner).second)
      steps.push_back(step);
  }
  if (steps.size() < 2 || pool_.size < 2) return;
  if (phase != SchemaStep::Phase::statistics) log::info("building {} indexes", steps.size());
  std::atomic<size_t> next = 0;
  const std::string& label = log::thread_label();
  run_in_parallel(std::min(pool_.size, steps.size()), stop,
                  [&](size_t worker, const std::stop_token& worker_stop) {
                    log::set_thread_label(label);
                    const auto target = pool_.connect(worker_stop);
                    for (size_t mine = next++; mine < steps.size(); mine = next++) {
                      run_step(*target, pool_.token_of_worker(worker), steps[mine]);
                    }
                  });
}

std::optional<Error> SchemaBuilder::try_step(Target& target, const FencingToken& fencing_token,
                                             const SchemaStep& step) {
  CopyRecords records(target, pool_.apply_id);
  try {
    target.transaction().begin(fencing_token);
    if (target.ddl().create(step)) {
      records.erase_step(step.number);
      target.transaction().commit();
      const std::lock_guard lock(mutex_);
      pending_.erase(step.number);
      return std::nullopt;
    }
  } catch (const Error& error) {
    if (!error.is_lasting()) throw;
    target.transaction().rollback();
    return error;
  }
  target.transaction().rollback();
  // The object exists already. For a part of a new table, that usually means another object has its name.
  const bool is_lost = step.owner && step.required;
  give_up(target, fencing_token, step, is_lost ? "the target already has something else of that name" : "");
  return std::nullopt;
}

void SchemaBuilder::run_step(Target& target, const FencingToken& fencing_token, const SchemaStep& step) {
  const std::optional<Error> error = try_step(target, fencing_token, step);
  if (!error) return;
  const bool is_idle = (step.may_be_missing && error->detail() == ErrorDetail::missing) ||
                       (step.phase == SchemaStep::Phase::statistics && step.object_id.empty());
  if (step.required && !is_idle) {
    throw operator_error(fmt::format("cannot create {} on the target: {}", step.description, error->what()),
                         "fix that, or create it there yourself");
  }
  give_up(target, fencing_token, step, is_idle ? "" : error->what());
}

// Removes the step and its parts, and records them as omissions. An empty `why` means that nothing is
// missing, so none is recorded.
void SchemaBuilder::give_up(Target& target, const FencingToken& fencing_token, const SchemaStep& step,
                            const std::string& why) {
  target.transaction().begin(fencing_token);
  try {
    if (!why.empty() && !step.stand_in.empty())
      target.ddl().run({.statements = step.stand_in, .may_be_missing = true});
  } catch (const Error& error) {
    // A foreign key whose stand-in fails too can still be left out: its absence gives nobody more access.
    if (!error.is_lasting() || step.remedy.empty()) throw;
  }
  const std::vector<SchemaStep> steps = take_with_parts(step.number);
  for (const SchemaStep& taken : steps) CopyRecords(target, pool_.apply_id).erase_step(taken.number);
  if (!why.empty()) {
    Omissions omissions(target, pool_.apply_id);
    for (const SchemaStep& taken : steps) {
      omissions.add({.object_id = taken.object_id,
                     .what = taken.description,
                     .why = taken.number == step.number ? why : step.description + " is missing",
                     .statements = taken.remedy.empty() ? taken.statement : taken.remedy,
                     .runs_code_of = taken.runs_code_of,
                     .is_annotation = taken.is_annotation});
    }
  }
  target.transaction().commit();
}

std::vector<SchemaStep> SchemaBuilder::take_with_parts(uint64_t number) {
  const std::lock_guard lock(mutex_);
  std::vector<SchemaStep> steps;
  // An owner always comes before its parts.
  std::set<uint64_t> numbers;
  for (auto next = pending_.find(number); next != pending_.end();) {
    const SchemaStep& step = next->second;
    if (step.number != number && !(step.owner && numbers.contains(*step.owner))) {
      ++next;
      continue;
    }
    numbers.insert(step.number);
    steps.push_back(step);
    next = pending_.erase(next);
  }
  return steps;
}

}  // namespace tandem
