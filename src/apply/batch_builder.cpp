#include "apply/batch_builder.h"

#include <algorithm>
#include <utility>

namespace tandem {
namespace {

// A batch ends with the transaction that fills this many parts.
constexpr size_t most_parts = 8;
constexpr Duration longest_locking = 50ms;

bool is_large(Row row) { return std::ranges::any_of(row, &Value::is_large); }

bool computes_from_tables(const TableBinding& binding) {
  return binding.writer->layout().computes_from_tables;
}

}  // namespace

// Whether a set-based write could miss a conflict in this change, or would buffer a large value.
bool BatchBuilder::needs_row_path(const TableBinding& binding, const Change& change) const {
  const TableLayout& layout = binding.writer->layout();
  if (change.operation == Operation::truncate && !binding.state->destination.shard_key().empty()) return true;
  if (binding.versions || !layout.key_is_enforced || is_large(change.before) || is_large(change.after)) {
    return true;
  }
  const auto is_null = [&](size_t column) {
    return (change.before.empty() ? change.after : change.before)[column].is_null();
  };
  if (change.table().key_is_substitute && change.operation != Operation::truncate &&
      std::ranges::any_of(layout.key, is_null)) {
    return true;
  }
  const auto is_unknown = [&](size_t column) { return !change.before[column].is_sent(); };
  const auto loses_parent_unseen = [&](const Constraint& constraint) {
    return constraint.role == Constraint::Role::referred &&
           std::ranges::any_of(constraint.columns, is_unknown);
  };
  return !change.before.empty() && incoming_.checks_constraints() &&
         std::ranges::any_of(layout.unchecked, loses_parent_unseen);
}

void BatchBuilder::add(const Change& change) {
  if (change.operation == Operation::message) {
    if (handlers_.wants_message(change)) handlers_.write_message(change, std::nullopt, nullptr);
    return;
  }
  add_row(change);
  cascades_.cascade_from(change);
}

void BatchBuilder::add_row(const Change& change) {
  const auto bound = incoming_.bind(change);
  if (!bound) return;
  TableBinding& binding = bound->binding;
  const std::optional<Change> whole = transaction_.router().shape(binding, incoming_.header(), bound->logged);
  if (binding.rules) handlers_.enqueue_for_rules(*bound, whole);
  if (!whole) return;
  if (!parked_.empty() && parked_.blocker_of(*whole, binding.writer->layout())) {
    throw Error(ErrorKind::rejected, "a change must wait for a parked transaction");
  }
  incoming_.begin_writing();
  PendingSets& sets = transaction_.sets();
  ConstraintChecks& checks = transaction_.checks();
  TargetTransaction::Size& size = transaction_.size();

  const TableSchema* previous = std::exchange(binding.state->last_schema, &whole->table());
  const bool handles = binding.rules && handlers_.is_handled(*bound, *whole);
  // A handler or a generated column's function may read any table, so write the earlier changes first.
  const TableBinding* newest = sets.newest();
  const bool is_out_of_turn = newest != nullptr && newest != &binding &&
                              (computes_from_tables(binding) || computes_from_tables(*newest));
  if (handles || is_out_of_turn || (previous != nullptr && previous != &whole->table())) sets.flush();

  if (handles || needs_row_path(binding, *whole)) {
    if (binding.batch) binding.batch->flush();
    if (!size.locking_since) size.locking_since = clock_.elapsed();
    handlers_.write_row(*bound, *whole, handles, std::nullopt, nullptr);
  } else {
    if (incoming_.checks_constraints())
      checks.note(*binding.writer, whole->before, whole->after, incoming_.change_number());
    sets.add(binding, transaction_.router().without_ignored(binding, *whole));
  }

  if (sets.bytes() >= settings_.part_bytes || checks.is_due()) {
    if (sets.has_updates()) ++size.parts_with_updates;
    ++size.parts;
    sets.flush();
    if (checks.is_due()) checks.narrow();
  }
}

bool BatchBuilder::is_full() const {
  const TargetTransaction::Size& size = transaction_.size();
  // Do not defer this commit: we would cache origin progress that is not yet durable, and other writers would
  // wait on our row locks.
  if (size.parts_with_updates > 0 && (settings_.origins.tracks_origins || settings_.shares_target))
    return true;
  return size.parts >= most_parts ||
         (size.locking_since && clock_.elapsed() - *size.locking_since > longest_locking);
}

}  // namespace tandem
