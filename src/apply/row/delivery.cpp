#include "apply/row/delivery.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace tandem {
namespace {

// A batch ends with the transaction that fills this many.
constexpr size_t most_parts = 8;
constexpr Duration longest_locking = 50ms;
// Well under the second after which PostgreSQL looks for a deadlock, and might pick the application to end
// it.
constexpr Duration usual_lock_timeout = 200ms;
constexpr Duration longest_lock_timeout = 700ms;
constexpr int most_races = 3;

bool is_large(Row row) { return std::ranges::any_of(row, &Value::is_large); }

}  // namespace

Delivery::Delivery(Target& target, FencingToken fencing_token, DeliverySettings settings, Clock& clock,
                   const std::stop_token& stop)
    : target_(target),
      fencing_token_(fencing_token),
      settings_(std::move(settings)),
      clock_(clock),
      router_(target, settings_.destinations, *settings_.rules,
              settings_.shares_target || settings_.checks_constraints_after ||
                      !settings_.rules->compiled().handlers.empty()
                  ? Use::share
                  : Use::apply),
      origins_(target, settings_.origins),
      log_(target, clock),
      resolver_(settings_.resolver, log_, checks_, clock) {
  if (settings_.shares_target) fencing_token_.lock_timeout = usual_lock_timeout;
  if (settings_.handlers) handlers_.emplace(*settings_.handlers, target, clock, stop);
  if (settings_.sequences) sequences_.emplace(target.schema(), *settings_.sequences);
}

bool Delivery::admit(const TransactionHeader& transaction) {
  transaction_ = &transaction;
  changes_seen_ = 0;
  has_written_ = is_retry_ = false;
  resolver_.begin(transaction, checks_constraints());
  return origins_.admit(transaction);
}

bool Delivery::checks_constraints() const {
  return settings_.checks_constraints_after && transaction_->position > *settings_.checks_constraints_after;
}

std::optional<Delivery::Routed> Delivery::route(const Change& change, bool is_retry) {
  ++changes_seen_;
  Router::Route* route = change.is_note() ? nullptr : router_.route_for(change.table());
  if (route == nullptr || (change.is_bare_tombstone && !route->outlet->destination.is_versioned)) {
    return std::nullopt;
  }
  const auto wanted = route->outlet->pass(*transaction_, change);
  if (!wanted || (!is_retry && origins_.has_applied(route->outlet->tracked_as, begin_))) {
    return std::nullopt;
  }
  return Routed{*route, *wanted};
}

// Whether a set could not tell that something is wrong, or would hold too much.
bool Delivery::needs_a_look(const Router::Route& route, const Change& change) const {
  const TableLayout& layout = route.writer->layout();
  if (change.operation == Operation::truncate && !route.outlet->destination.shard_key().empty()) return true;
  if (route.versions || !layout.key_is_enforced || is_large(change.before) || is_large(change.after)) {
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
  return !change.before.empty() && checks_constraints() &&
         std::ranges::any_of(layout.unchecked, loses_parent_unseen);
}

void Delivery::resolve(Router::Route& route, const Change& change, std::optional<Method> one_off,
                       const Objection* objection) {
  const Destination& destination = route.outlet->destination;
  if (change.operation == Operation::truncate && !destination.shard_key().empty()) {
    return target_.delete_all(destination.table, destination.shard_key());
  }
  std::optional<Policy> adjusted;
  if (one_off) adjusted.emplace(route.policy).override_with(*one_off);
  if (parked_.may_fix_constraints_of(change.table(), route.writer->layout())) {
    (adjusted ? *adjusted : adjusted.emplace(route.policy)).leave_constraints_unresolved();
  }
  resolver_.write(route, adjusted ? *adjusted : route.policy, change, changes_seen_, objection);
}

void Delivery::write_row(const Routed& routed, const Change& whole, bool handles,
                         std::optional<Method> one_off, const Objection* objection) {
  try {
    if (handles) return handle(routed, whole, one_off, objection);
    resolve(routed.route, whole, one_off, objection);
  } catch (const Conflict& conflict) {
    if (!rescue(routed, conflict, objection)) throw;
  }
}

void Delivery::add_to_batch(Router::Route& route, const Change& whole) {
  if (!route.batch) {
    route.batch.emplace(*route.writer, whole.table().columns.size(), arena_);
    batched_.push_back(&route);
  }
  if (checks_constraints()) checks_.note(*route.writer, whole.before, whole.after, changes_seen_);
  const Change compared = router_.without_ignored(route, whole);
  route.batch->add(compared.operation, compared.before, compared.after);
}

void Delivery::add_to_sets(const Change& change) {
  if (change.operation == Operation::message) {
    if (wants_message(change, false)) write_message(change, {}, nullptr);
    return;
  }
  add_row_to_sets(change);
  cascade_from(change);
}

void Delivery::add_row_to_sets(const Change& change) {
  const auto routed = route(change, false);
  if (!routed) return;
  Router::Route& route = routed->route;
  const std::optional<Change> whole = router_.shape(route, *transaction_, routed->logged);
  if (route.rules) enqueue_for_rules(*routed, whole);
  if (!whole) return;
  if (!parked_.empty() && parked_.blocker_of(*whole, route.writer->layout())) {
    throw Error(ErrorKind::rejected, "a change must wait for a parked transaction");
  }
  begin();
  has_written_ = true;
  const TableSchema* previous = std::exchange(route.outlet->last_schema, &whole->table());
  const bool handles = route.rules && is_handled(*routed, *whole);
  // A handler, or the function of a generated column, may read any table.
  const auto computes = [](const Router::Route* one) { return one->writer->layout().computes_from_tables; };
  const bool is_out_of_turn =
      !batched_.empty() && batched_.back() != &route && (computes(&route) || computes(batched_.back()));
  if (handles || is_out_of_turn || (previous != nullptr && previous != &whole->table())) write_batches();
  if (handles || needs_a_look(route, *whole)) {
    if (route.batch) route.batch->flush();
    if (!locking_since_) locking_since_ = clock_.elapsed();
    write_row(*routed, *whole, handles, std::nullopt, nullptr);
  } else {
    add_to_batch(route, *whole);
  }
  if (arena_.used_bytes() >= settings_.part_bytes || checks_.is_due()) {
    const auto updates = [](const Router::Route* batched) { return batched->batch->has_updates(); };
    if (std::ranges::any_of(batched_, updates)) ++parts_with_updates_;
    ++parts_;
    write_batches();
    if (checks_.is_due()) checks_.narrow();
  }
}

void Delivery::end_transaction() {
  if (has_written_) origins_.include();
}

bool Delivery::is_full() const {
  // Marks must not be believed, nor other writers kept waiting, while a commit is put off.
  if (parts_with_updates_ > 0 && (settings_.origins.tracks_origins || settings_.shares_target)) return true;
  return parts_ >= most_parts || (locking_since_ && clock_.elapsed() - *locking_since_ > longest_locking);
}

void Delivery::for_each_wanted(ChangeStream& changes, bool is_retry, const Visit& visit) {
  changes.for_each([&](const Change& change) {
    if (change.operation == Operation::message) {
      return wants_message(change, is_retry) ? visit(change, nullptr, nullptr) : void();
    }
    const auto routed = route(change, is_retry);
    if (!routed) return;
    auto& [route, logged] = *routed;
    std::optional<Change> whole;
    try {
      whole = router_.shape(route, *transaction_, logged);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::rejected || !route.rules) throw;
      whole = router_.complete(route, route.rules->outline(*transaction_, logged));
    }
    if (whole || (route.rules && !route.rules->topics().empty())) {
      visit(logged, whole ? &*whole : nullptr, &route.writer->layout());
    }
  });
}

void Delivery::take_row(const Change& change, const RowOptions& options, const Objections& objections) {
  const auto objection = [&] {
    return objections.contains(changes_seen_) ? &objections.at(changes_seen_) : nullptr;
  };
  if (change.operation == Operation::message) {
    if (wants_message(change, options.is_retry)) write_message(change, options, objection());
    return;
  }
  if (options.keeps_every_change() && router_.route_for(change.table()) == nullptr) {
    throw Error(
        ErrorKind::rejected,
        "the table is no longer replicated, or has been made anew; --resolve discard drops its changes");
  }
  const auto routed = route(change, options.is_retry);
  if (!routed) return;
  std::optional<Change> whole;
  bool handles = false;
  try {
    whole = router_.shape(routed->route, *transaction_, routed->logged);
    handles = whole && is_handled(*routed, *whole);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::rejected || !routed->route.rules) throw;
    if (options.one_off == Method::discard) return;
    begin();
    has_written_ = true;
    const Change outline = routed->route.rules->outline(*transaction_, routed->logged);
    const Conflict conflict(report_of(*transaction_, &outline, error), error.fix());
    if (!rescue(*routed, conflict, objection())) throw Conflict(conflict);
    return;
  }
  enqueue_for_rules(*routed, whole);
  if (!whole) return;
  begin();
  has_written_ = true;
  write_row(*routed, *whole, handles, options.one_off, objection());
  if (checks_.is_due()) checks_.narrow();
}

// Returns what the constraints have against it.
Objections Delivery::try_rows(ChangeStream& changes, const RowOptions& options,
                              const Objections& objections) {
  admit(changes.header());
  is_retry_ = options.is_retry;
  const uint64_t begun = options.is_retry ? 0 : begun_at();
  uint64_t number = 0;
  changes.for_each([&](const Change& change) {
    if (++number < begun) {
      if (change.operation != Operation::ddl && change.operation != Operation::sequence) ++changes_seen_;
      return;
    }
    try {
      if (change.operation == Operation::sequence) return add_sequence_update(change);
      if (change.operation == Operation::ddl) return follow_ddl(change, options.makes_ddl, number);
      if (options.skips_rows) return;
      take_row(change, options, objections);
      cascade_from(change);
    } catch (const Refused&) {
      throw;
    } catch (const Conflict&) {
      throw;
    } catch (const Error& error) {
      if (!error.is_lasting()) throw;
      throw Conflict(report_of(changes.header(), change.is_note() ? nullptr : &change, error), error.fix(),
                     error.kind() == ErrorKind::rejected);
    }
  });
  end_transaction();
  return checks_.finish();
}

// Some objections show only after the write, or at the end. The transaction is then tried again with them
// known, so that each change is judged with all that can be said against it.
void Delivery::apply_rows(ChangeStream& changes, const RowOptions& options,
                          const std::function<void()>& finish) {
  Objections objections;
  for (int races = 0;; rollback()) {
    try {
      Objections found = try_rows(changes, options, objections);
      if (found.empty()) {
        if (options.is_retry) begin();
        if (before_commit_) before_commit_(changes.header().position);
        forget_begun();
        return commit(finish);
      }
      objections.merge(found);
      // What is left was objected to before, so it is a handler's answer to that.
      for (const auto& [number, again] : found) {
        objections[number] = {.why = again.why, .by = Objection::By::rescuer};
      }
    } catch (const Refused& refused) {
      const bool looks_again = refused.may_be_a_race() && settings_.shares_target && ++races < most_races;
      if (!looks_again) objections[changes_seen_] = refused.objection();
    } catch (const Conflict& conflict) {
      Router::Outlet* outlet = router_.outlet_of(conflict.report().table);
      if (outlet == nullptr || !outlet->destination.expendable || options.keeps_every_change()) {
        rollback();
        // Some of its rows are on the target for good.
        if (!options.is_retry && begun_at() > 1) throw Conflict(conflict.report(), conflict.fix(), false);
        throw;
      }
      log::warning("no longer applying changes to the old rows of {}: {}",
                   outlet->destination.table.to_string(), conflict.report().why);
      outlet->abandoned = true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::rejected) throw;
      rollback();
      throw Conflict(report_of(changes.header(), nullptr, error));
    }
  }
}

void Delivery::begin() {
  if (!std::exchange(is_open_, true)) target_.begin(fencing_token_);
}

void Delivery::write_batches() {
  // Loading rows may wait for all that was sent before. What comes last is left to run meanwhile.
  std::ranges::stable_partition(batched_,
                                [](const Router::Route* route) { return route->batch->has_inserts(); });
  std::ranges::stable_partition(
      batched_, [](const Router::Route* route) { return !route->writer->layout().may_read_tables; });
  for (Router::Route* route : batched_) route->batch->flush();
  drop_batches();
}

void Delivery::drop_batches() {
  for (Router::Route* route : batched_) route->batch.reset();
  batched_.clear();
  arena_.clear();
}

void Delivery::write_all(const std::function<void()>& finish) {
  write_batches();
  if (sequences_) sequences_->write();
  if (!checks_.finish().empty()) throw Error(ErrorKind::rejected, "a constraint objects");
  finish();
  origins_.write();
  parts_with_updates_ = 0;
}

void Delivery::commit_and_continue(const std::function<void()>& finish,
                                   const std::function<void()>& committed) {
  write_all(finish);
  target_.commit_and_continue(fencing_token_, committed);
  origins_.committed();
}

void Delivery::commit(const std::function<void()>& finish) {
  if (!is_open_) return;
  write_all(finish);
  target_.commit();
  origins_.committed();
  has_followed_ddl_ = false;
  is_open_ = false;
  parts_ = 0;
  locking_since_.reset();
  if (fencing_token_.lock_timeout) fencing_token_.lock_timeout = usual_lock_timeout;
}

void Delivery::rollback() {
  drop_batches();
  checks_.clear();
  origins_.rolled_back();
  parts_with_updates_ = 0;
  parts_ = 0;
  locking_since_.reset();
  if (sequences_) sequences_->forget();
  if (std::exchange(is_open_, false)) target_.rollback();
  if (has_followed_ddl_ && handlers_) handlers_->forget_tables();
  if (std::exchange(has_followed_ddl_, false)) router_.reset(settings_.ddl->destinations());
}

void Delivery::extend_lock_timeout() {
  if (fencing_token_.lock_timeout) fencing_token_.lock_timeout = std::min(*fencing_token_.lock_timeout * 3 / 2, longest_lock_timeout);
}

}  // namespace tandem
