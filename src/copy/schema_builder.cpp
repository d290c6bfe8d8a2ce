#include "copy/schema_builder.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"

namespace tandem {

SchemaBuilder::SchemaBuilder(Target& target, WriterPermit permit, const WriterPool& pool)
    : target_(target), permit_(permit), pool_(pool) {
  for (const SchemaStep& step : CopyRecords(target, pool.apply_id).read_steps()) pending_[step.number] = step;
}

void SchemaBuilder::run(SchemaStep::Phase phase, const std::stop_token& stop) {
  run_side_by_side(phase, stop);
  for (auto next = pending_.begin(); next != pending_.end();) {
    const SchemaStep step = next->second;
    if (step.phase == phase) run_step(target_, permit_, step);
    next = pending_.upper_bound(step.number);
  }
}

void SchemaBuilder::run_side_by_side(SchemaStep::Phase phase, const std::stop_token& stop) {
  std::vector<SchemaStep> steps;
  for (const auto& [number, step] : pending_) {
    const bool owner_exists = !step.owner || !pending_.contains(*step.owner);
    if (step.phase == phase && step.parallel && owner_exists) steps.push_back(step);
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
                      run_step(*target, pool_.permit_of_worker(worker), steps[mine]);
                    }
                  });
}

void SchemaBuilder::run_step(Target& target, const WriterPermit& permit, const SchemaStep& step) {
  CopyRecords records(target, pool_.apply_id);
  try {
    target.begin(permit);
    if (target.run(step)) {
      records.erase_step(step.number);
      target.commit();
      const std::lock_guard lock(mutex_);
      pending_.erase(step.number);
      return;
    }
    // For a part of a new table, this is usually some other object of the same name.
    log::write(
        step.owner && step.required ? log::Level::warning : log::Level::debug,
        fmt::format("{} is not created: the target already has one of that name. If that belongs to another "
                    "table, create this one yourself under another name",
                    step.description));
  } catch (const Error& error) {
    if (!error.is_lasting()) throw;
    const std::string cause =
        fmt::format("cannot create {} on the target: {}", step.description, error.what());
    if (step.required) throw operator_error(cause, "mend that, or create it there yourself");
    log::warning("{}; going on without it", cause);
  }
  target.rollback();
  target.begin(permit);
  for (const uint64_t number : forget_with_parts(step.number)) records.erase_step(number);
  target.commit();
}

std::vector<uint64_t> SchemaBuilder::forget_with_parts(uint64_t number) {
  const std::lock_guard lock(mutex_);
  // An owner always comes before its parts.
  std::set<uint64_t> numbers = {number};
  for (const auto& [other, step] : pending_) {
    if (step.owner && numbers.contains(*step.owner)) numbers.insert(other);
  }
  for (const uint64_t forgotten : numbers) pending_.erase(forgotten);
  return {numbers.begin(), numbers.end()};
}

}  // namespace tandem
