// The target's rows may not be those that the source had at a schema change: a rewrite is not logged row by
// row, and a copy may be newer than the change. A statement can thus fail here though it worked there. If it
// may have failed on rows that a new copy will replace, it is deferred until that copy (DeferredDdl).
// Otherwise it is left out if rows can replicate without it (Omissions), or else it stops the apply.

#include "schema/schema_follower.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "schema/ddl_scope.h"

namespace tandem {
namespace {

using Kind = ObjectKind;

const std::string decision_kind = "ddl decision";

// One alteration for each object, from its first state to its last.
SchemaChange net_effect_of(const std::vector<SchemaChange>& changes) {
  SchemaChange net;
  std::map<std::string, size_t> places;
  for (const SchemaChange& change : changes) {
    for (const Alteration& alteration : change.alterations) {
      const auto [place, is_new] = places.try_emplace(alteration.latest().id, net.alterations.size());
      if (is_new) net.alterations.push_back(alteration);
      net.alterations[place->second].after = alteration.after;
    }
  }
  std::erase_if(net.alterations,
                [](const Alteration& alteration) { return alteration.before == alteration.after; });
  return net;
}

// Whether to defer a failed step, because it may have failed on rows that are about to be replaced.
// `has_stale_rows` says that its own table has such rows, and `has_any` that some table does.
bool can_wait(const DdlStep& step, const Alteration& alteration, bool has_stale_rows, bool has_any) {
  using Role = DdlStep::Role;
  if (step.role == Role::replacement) return true;
  const Definition& object = alteration.latest();
  const bool is_new_table = object.kind == Kind::table && !alteration.before;
  if (is_new_table || (step.role != Role::create && step.role != Role::change)) return false;
  const bool stands_alone =
      object.has_logged_rows && object.kind != Kind::constraint && object.kind != Kind::parent;
  return stands_alone ? has_stale_rows : has_any;
}

std::vector<Alteration> included(const SchemaChange& change, DdlScope& scope) {
  std::vector<Alteration> alterations = change.alterations;
  std::erase_if(alterations, [&](const Alteration& alteration) { return !scope.includes(alteration); });
  return alterations;
}

}  // namespace

void record_ddl_decision(Target& target, Position position, bool makes_them) {
  target.records().write_record(decision_kind, position.to_string(), makes_them ? "apply" : "ignore");
}

std::string SchemaFollower::ways_on() const {
  return fmt::format(
      "make that work on the target, then `{0}`; or go on without the transaction's schema changes with `{0} "
      "--ddl ignore`",
      settings_.resume_command);
}

DefinitionMapper SchemaFollower::mapper_for(const SchemaChange& change) const {
  DefinitionMapper mapper(*settings_.rules, settings_.remap);
  mapper.know_tables_of(change, settings_.find_schema);
  return mapper;
}

void SchemaFollower::look_for_swaps(const std::vector<SchemaChange>& changes) {
  std::set<uint64_t> whole;
  bool vacates_a_name = false;
  for (const SchemaChange& change : changes) {
    for (const auto& [before, after] : change.alterations) {
      if (after && after->has(logged_whole_fact)) whole.insert(after->table_id);
      vacates_a_name = vacates_a_name ||
                       (before && before->kind == Kind::table && (!after || after->table != before->table));
    }
  }
  swaps_ = vacates_a_name && !settings_.is_in_loop
               ? TableSwaps(net_effect_of(changes), whole, records_.read_copies(), settings_.intake)
               : TableSwaps();
}

bool SchemaFollower::is_to_make(const std::vector<SchemaChange>& changes, Position position) {
  look_for_swaps(changes);
  if (const std::string decision = target_.records().read_record(decision_kind, position.to_string());
      !decision.empty()) {
    return decision == "apply";
  }
  if (settings_.policy != DdlPolicy::stop) return settings_.policy != DdlPolicy::ignore;
  const SchemaChange net = net_effect_of(changes);
  const StoredCopies copies = records_.read_copies();
  DdlScope scope(net, position, settings_.intake, *settings_.rules, copies, target_);
  DefinitionMapper mapper = mapper_for(net);
  const std::vector<Alteration> alterations =
      DdlMapping(included(net, scope), scope, copies, mapper).alterations();
  const std::vector<DdlStep> steps = target_.schema().plan(alterations, {});
  if (steps.empty() || target_.schema().has_results_of(alterations)) return false;
  throw operator_error(fmt::format("it changes the schema, and ddl is \"stop\":{}", describe_steps(steps)),
                       fmt::format("let Tandem run that with `{0} --ddl apply`; or run it on the target, "
                                   "then `{0}`; or go on without it with `{0} --ddl ignore`",
                                   settings_.resume_command));
}

void SchemaFollower::follow(const SchemaChange& logged, const TransactionHeader& transaction,
                            DdlAction turn) {
  StoredCopies copies = records_.read_copies();
  const bool swaps = turn == DdlAction::make && !swaps_.empty();
  const SchemaChange change = swaps ? swaps_.admit(logged, copies) : logged;
  DdlScope scope(change, transaction.position, settings_.intake, *settings_.rules, copies, target_);
  const std::vector<Alteration> alterations = included(change, scope);
  DefinitionMapper mapper = mapper_for(change);
  const DdlMapping mapping(alterations, scope, copies, mapper);
  Outcome outcome{.outdated = mapping.rewritten()};
  for (const auto* stored : {&copies.direct, &copies.staged}) {
    for (const auto& [name, copy] : *stored) {
      // A copy from a later moment has the new rows already.
      const bool is_older = copy.staged || transaction.position > copy.position;
      if (change.rewritten.contains(copy.table_id) && is_older) outcome.outdated.insert(name);
    }
  }
  for (const Alteration& alteration : alterations) {
    const auto copy = copies.direct.find(scope.recorded_name(alteration));
    if (copy == copies.direct.end()) continue;
    const bool has_later_rows = transaction.position <= copy->second.newest_position();
    // A copy taken after this change already has its result, so making the change on those rows could lose
    // values. Where tables are known only by name, the copy may even be of another table.
    const bool loses_values = alteration.changes_column() || alteration.changes_identity() ||
                              change.rewritten.contains(copy->second.table_id);
    if (has_later_rows && loses_values) outcome.outdated.insert(copy->first);
  }
  for (const Alteration& alteration : mapping.alterations()) {
    const TableName name = mapping.recorded_name(alteration);
    const bool is_unchecked =
        turn == DdlAction::pass && !settings_.is_in_loop && copies.direct.contains(name);
    if (is_unchecked && !target_.schema().holds_first_values(alteration)) outcome.outdated.insert(name);
  }
  for (const TableName& name : swaps ? swaps_.vacated_by(alterations) : std::vector<TableName>()) {
    if (const auto copy = copies.direct.find(name); copy != copies.direct.end())
      target_.schema().keep_rows(copy->second.target());
  }
  if (turn == DdlAction::make) make(mapping, copies, transaction.position, outcome);
  const bool may_copy = turn != DdlAction::echo &&
                        settings_.copies_after(change.own_provenance.value_or(transaction.provenance));
  update_records(alterations, scope, mapper, copies, turn, may_copy, outcome);
  if (swaps) lend_old_rows(swaps_.taken_by(alterations), transaction.position);
}

void SchemaFollower::lend_old_rows(const std::vector<TableName>& tables, Position position) {
  if (tables.empty()) return;
  for (auto& [name, copy] : records_.read_copies().direct) {
    if (copy.loaded || std::ranges::count(tables, name) == 0 ||
        !target_.schema().bring_back_rows(copy.target()))
      continue;
    copy.position = position;
    records_.write_copy(copy);
  }
}

void SchemaFollower::give_up(const DdlResult::Failure& failure, const Alteration& alteration,
                             Omissions& omissions) {
  try {
    leave_out(failure.step, alteration.latest(), failure.why, target_, omissions);
  } catch (const Error& error) {
    if (!error.is_lasting()) throw;
    throw operator_error(fmt::format("without this, the target would be more open than the source: {}{}",
                                     failure.why, describe_steps({failure.step})),
                         ways_on());
  }
}

void SchemaFollower::make(const DdlMapping& mapping, const StoredCopies& copies, Position position,
                          Outcome& outcome) {
  std::vector<Alteration> alterations = mapping.alterations();
  const bool keeps_data = settings_.policy == DdlPolicy::additive;
  DeferredDdl deferred(target_, settings_.apply_id, keeps_data);
  std::erase_if(alterations, [&](Alteration& alteration) { return !deferred.merge_into(alteration); });
  std::erase_if(alterations, [&](const Alteration& alteration) {
    const bool waits = deferred.must_wait(alteration) && !mapping.is_optional(alteration);
    if (waits) deferred.add(alteration);
    return waits;
  });
  Omissions omissions(target_, settings_.apply_id);
  for (Alteration& alteration : alterations) omissions.mark(alteration);
  std::set<TableName> stale = outcome.outdated;
  for (const auto& [name, copy] : copies.staged) stale.insert(name);
  for (const auto& [name, copy] : copies.direct) {
    if (copy.needs_copy || position <= copy.newest_position() || settings_.is_outdated(copy)) {
      stale.insert(name);
    }
  }
  DdlResult result;
  try {
    result =
        run_ddl(target_, alterations,
                {keeps_data, outcome.outdated.empty() ? DdlOptions::Rows::kept : DdlOptions::Rows::outdated,
                 !settings_.is_shared});
  } catch (const Error& error) {
    if (!error.is_lasting()) throw;
    throw operator_error(error.what(), ways_on());
  }
  for (const size_t at : result.outdating) {
    stale.insert(*outcome.outdated.insert(mapping.recorded_name(alterations[at])).first);
  }
  for (size_t at = 0; at < alterations.size(); ++at) {
    const Alteration& alteration = alterations[at];
    const Definition& object = alteration.latest();
    const bool is_new_table = object.kind == Kind::table && !alteration.before;
    if (result.existing.contains(at) && !settings_.is_in_loop &&
        !target_.schema().holds_first_values(alteration)) {
      outcome.outdated.insert(mapping.recorded_name(alteration));
    }
    if (is_new_table && !result.has_failed(at) && !result.existing.contains(at))
      outcome.created.insert(object.table);
    if (!alteration.after || result.planned.contains(at)) omissions.forget(object.id);
  }
  std::set<size_t> put_off;
  for (const DdlResult::Failure& failure : result.failures) {
    const DdlStep& step = failure.step;
    const Alteration& alteration = alterations[step.alteration];
    if (step.role == DdlStep::Role::replacement) outcome.outdated.insert(mapping.recorded_name(alteration));
    if (alteration.kind() == Kind::type && !alteration.after && !deferred.empty() &&
        deferred.set_aside(alteration.latest()))
      continue;
    const bool is_optional = mapping.is_optional(alteration) && step.role != DdlStep::Role::revocation;
    if (!is_optional &&
        can_wait(step, alteration, stale.contains(mapping.recorded_name(alteration)), !stale.empty())) {
      deferred.add(alteration);
      put_off.insert(step.alteration);
    } else if (is_optional || can_do_without(failure, alteration, omissions)) {
      give_up(failure, alteration, omissions);
    } else {
      const bool may_be_kept = keeps_data && step.role == DdlStep::Role::rename;
      throw operator_error(
          fmt::format("a schema change cannot be carried over: {}{}{}", failure.why,
                      may_be_kept ? " (ddl = \"additive\" keeps what the source has dropped)" : "",
                      describe_steps({step})),
          ways_on());
    }
  }
  for (const DdlResult::Failure& failure : result.unannotated) {
    if (!put_off.contains(failure.step.alteration))
      give_up(failure, alterations[failure.step.alteration], omissions);
  }
  if (!alterations.empty()) {
    log::info("schema change at position {}: {}", position.to_string(), summarize(alterations));
  }
}

}  // namespace tandem
