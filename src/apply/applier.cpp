#include "apply/applier.h"

#include <algorithm>
#include <utility>

#include "apply/conflict.h"
#include "base/log.h"

namespace tandem {
namespace {

// A batch ends with the transaction that fills this many.
constexpr size_t most_parts = 8;

bool would_fail_again(const Error& error) {
  return error.kind() == ErrorKind::rejected || error.kind() == ErrorKind::needs_operator;
}

}  // namespace

Applier::Applier(Target& target, WriterPermit permit, Trail trail, Position position,
                 ApplierSettings settings, std::stop_token stop)
    : target_(target),
      permit_(permit),
      settings_(std::move(settings)),
      stop_(std::move(stop)),
      reader_(std::move(trail), position),
      router_(target, settings_.destinations),
      recorded_(position),
      recorded_segment_(reader_.segment_number()) {}

bool Applier::apply_next(std::optional<Position> limit) {
  const Position start = position();
  transactions_read_ = 0;
  if (suspects_ == 1 || settings_.row_by_row) {
    apply_as_rows(limit);
    suspects_ = 0;
    most_transactions_ = 1;
  } else {
    try {
      apply_as_sets(suspects_ == 0 ? most_transactions_ : suspects_ / 2, limit);
      suspects_ -= std::min(suspects_, transactions_read_);
      if (transactions_read_ == most_transactions_) most_transactions_ *= 2;
    } catch (const Error& error) {
      if (!would_fail_again(error) || transactions_read_ == 0) throw;
      log::debug("a batch of {} transactions failed: {}", transactions_read_, error.what());
      rewind(start);
      suspects_ = transactions_read_;
    }
  }
  // With nothing to write the target is left alone, unless that would keep a segment from being deleted.
  if (reader_.segment_number() > recorded_segment_ && suspects_ == 0) record_position();
  return transactions_read_ > 0;
}

void Applier::apply_as_sets(size_t most_transactions, std::optional<Position> limit) {
  const uint64_t segment = reader_.segment_number();
  size_t parts = 0;
  bool full = false;
  while (!full && transactions_read_ < most_transactions) {
    const TransactionHeader* transaction = next_transaction(limit);
    if (transaction == nullptr) break;
    while (const Change* read = next_change()) {
      Router::Route* route = router_.route_for(read->table());
      const auto wanted = route == nullptr ? std::nullopt : route->outlet->pass(*transaction, *read);
      if (!wanted) continue;
      begin();
      const Change change = router_.complete(*route, *wanted);
      const TableSchema* previous = std::exchange(route->outlet->last_schema, &change.table());
      if (previous != nullptr && previous != &change.table()) write_batches();
      if (!route->batch) {
        route->batch.emplace(*route->writer, change.table().columns.size(), arena_);
        batched_.push_back(route);
      }
      route->batch->add(change.operation, change.before, change.after);
      if (arena_.used_bytes() >= settings_.part_bytes) {
        write_batches();
        full = ++parts >= most_parts;
      }
    }
    // A stretch of changes that are folded away or not wanted must not keep the position from moving.
    full = full || reader_.segment_number() > segment + 1;
  }
  write_batches();
  commit();
}

void Applier::apply_as_rows(std::optional<Position> limit) {
  const Position start = position();
  const TransactionHeader* transaction = next_transaction(limit);
  if (transaction == nullptr) return;
  while (const Change* change = next_change()) {
    Router::Route* route = router_.route_for(change->table());
    try {
      if (route != nullptr) write_row(*route, *transaction, *change);
    } catch (const Error& error) {
      if (!would_fail_again(error)) throw;
      const Conflict conflict(*transaction, *change, error);
      rewind(start);
      if (!route->outlet->expendable) throw Conflict(conflict);
      log::warning("no longer applying changes to the old rows of {}: {}", conflict.table().to_string(),
                   error.what());
      route->outlet->abandoned = true;
      return;
    }
  }
  commit();
}

void Applier::write_row(Router::Route& route, const TransactionHeader& transaction, const Change& change) {
  const auto wanted = route.outlet->pass(transaction, change);
  if (!wanted) return;
  begin();
  const Change whole = router_.complete(route, *wanted);
  if (whole.operation == Operation::truncate) return route.writer->truncate();
  const RowChange row{whole.before.empty() ? nullptr : whole.before.data(),
                      whole.after.empty() ? nullptr : whole.after.data()};
  if (!route.writer->write_row(whole.operation, row)) throw explain_missing_row(*route.writer, whole);
}

const TransactionHeader* Applier::next_transaction(std::optional<Position> limit) {
  const TransactionHeader* transaction = reader_.next_transaction(limit);
  if (transaction == nullptr) return nullptr;
  ++transactions_read_;
  skipping_ = settings_.skipped.contains(transaction->position);
  if (skipping_) {
    log::warning("skipping the transaction at position {}, as was asked", transaction->position.to_string());
    begin();
  }
  return transaction;
}

const Change* Applier::next_change() {
  throw_if_stopped(stop_);
  const Change* change = reader_.next_change();
  while (skipping_ && change != nullptr) change = reader_.next_change();
  return change;
}

void Applier::begin() {
  if (!std::exchange(in_transaction_, true)) target_.begin(permit_);
}

void Applier::write_batches() {
  // Loading rows may wait for all that was sent before. What comes last is left to run meanwhile.
  std::ranges::stable_partition(batched_,
                                [](const Router::Route* route) { return route->batch->has_inserts(); });
  for (Router::Route* route : batched_) route->batch->flush();
  drop_batches();
}

void Applier::drop_batches() {
  for (Router::Route* route : batched_) route->batch.reset();
  batched_.clear();
  arena_.clear();
}

void Applier::commit() {
  if (!in_transaction_) return;
  settings_.record_progress(position());
  target_.commit();
  in_transaction_ = false;
  recorded_ = position();
  recorded_segment_ = reader_.segment_number();
}

void Applier::record_position() {
  if (recorded_ != position()) {
    begin();
    commit();
  }
  recorded_segment_ = reader_.segment_number();
}

void Applier::rewind(Position position) {
  drop_batches();
  if (std::exchange(in_transaction_, false)) target_.rollback();
  reader_.seek(position);
}

}  // namespace tandem
