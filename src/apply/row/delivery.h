#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "apply/transaction/dependencies.h"
#include "apply/queue/error_queue.h"
#include "apply/row/handlers.h"
#include "apply/transaction/origin_tracker.h"
#include "apply/row/resolver.h"
#include "apply/transaction/router.h"
#include "apply/transaction/sequence_keeper.h"
#include "base/units.h"
#include "model/schema_map.h"

namespace tandem {

// Whoever makes the target's schema changes.
class DdlFollower {
 public:
  virtual ~DdlFollower() = default;
  // Of every schema change, before anything is done about it.
  virtual void learn(const SchemaChange& change) = 0;
  // With those of one transaction that are new to the target, before it begins. Returns whether they are to
  // be made.
  virtual bool prepare(const std::vector<SchemaChange>& changes, const std::set<TableName>& touched,
                       Position position) = 0;
  // Inside it.
  virtual void follow(const SchemaChange& change, const TransactionHeader& transaction, DdlTurn turn) = 0;
  // As the target's records have them now.
  virtual std::vector<Destination> destinations() = 0;
};

struct DeliverySettings {
  std::vector<Destination> destinations;
  std::shared_ptr<const RuleSet> rules = std::make_shared<RuleSet>();
  // These four are unset for an applier that writes only rows.
  std::optional<std::vector<HandlerSource>> handlers;
  Remap remap = nullptr;
  DdlFollower* ddl = nullptr;
  std::optional<SequenceSettings> sequences;
  // Set if another apply brings the same trail to the target, and has schema changes and handlers of its own.
  std::string own_notes_suffix;
  OriginSettings origins;
  ResolverSettings resolver;
  // Somebody else writes the target too. Tandem then gives way to their locks.
  bool shares_target = false;
  // Tandem checks the constraints that the target does not, for the transactions after this position. Until
  // then the tables stand at different moments.
  std::optional<Position> checks_constraints_after;
  // A batch is sent in parts of this size, and the target works on one while the next is folded.
  uint64_t part_bytes = 12 * mebibyte;
};

// One target transaction after another, each filled with whole source transactions: folded into sets, or row
// by row. The target transaction begins with the first write. For one thread.
class Delivery {
 public:
  // `target` and `clock` must outlive it.
  Delivery(Target& target, FencingToken fencing_token, DeliverySettings settings, Clock& clock,
           const std::stop_token& stop);

  // Makes `transaction` the current one, which it must outlive. False if the target must not have it.
  bool admit(const TransactionHeader& transaction);
  bool can_join() const { return origins_.can_join(); }

  // The next change of the current transaction. Throws a `rejected` error, now or later, if anything is
  // not as expected or must wait for a parked transaction.
  void add_to_sets(const Change& change);
  // A sequence mark, whether or not its transaction is admitted.
  void add_sequence_update(const Change& change);
  void end_transaction();
  // The batch has grown large, or has held its locks for long.
  bool is_full() const;

  struct RowOptions {
    // Stands in for error.
    std::optional<Method> one_off;
    // It was parked, and so counts as had already.
    bool is_retry = false;

    bool skips_rows = false;
    bool makes_ddl = false;

    bool keeps_every_change() const { return is_retry && one_off != Method::discard; }
  };
  // Writes the current transaction by itself, then calls `finish` and commits. Throws Conflict, having
  // rolled back.
  void apply_rows(ChangeStream& changes, const RowOptions& options, const std::function<void()>& finish);
  // apply_rows() calls it when the rows are written. After an exception from it, nothing more may be
  // delivered.
  void call_before_commit(std::function<void(Position)> look) { before_commit_ = std::move(look); }
  // For a transaction with schema changes, before apply_rows(). Throws Conflict if the apply must stop there,
  // as it must before changing one of the `held` tables.
  bool prepare_ddl(ChangeStream& changes, bool is_skipped, const std::set<std::string>& held);
  // Shows the changes that concern the target, as the trail has them. Those that it is to get come complete
  // too,
  // as far as they can be mapped, and with their table's layout.
  using Visit = std::function<void(const Change& logged, const Change* whole, const TableLayout*)>;
  void for_each_wanted(ChangeStream& changes, bool is_retry, const Visit& visit);

  void begin();
  bool is_open() const { return is_open_; }
  // `finish` makes the last writes. Does nothing unless a transaction has begun.
  void commit(const std::function<void()>& finish);
  // Between transactions. The room that old row versions take in their pages is free for further updates
  // only after a commit, so a backlog of updates wants them often. Each has the target prune the same pages
  // again, though, so one after every second part is fastest.
  bool wants_commit() const { return parts_with_updates_ >= 2; }
  // As Target::commit_and_continue(). Not once it is_full().
  void commit_and_continue(const std::function<void()>& finish, const std::function<void()>& committed);
  void rollback();
  // After a lock time-out or a deadlock, so that a long transaction has a better chance.
  void extend_lock_timeout();

  // Of the parked transactions that come before the current one. The caller keeps them up to date.
  Dependencies& parked() { return parked_; }
  OriginTracker& origins() { return origins_; }
  ConflictLog& conflict_log() { return log_; }

 private:
  struct Routed {
    Router::Route& route;
    Change logged;
  };

  std::optional<Routed> route(const Change& change, bool is_retry);
  bool needs_a_look(const Router::Route& route, const Change& change) const;
  bool checks_constraints() const;
  void add_to_batch(Router::Route& route, const Change& whole);
  void take_row(const Change& change, const RowOptions& options, const Objections& objections);
  void write_row(const Routed& routed, const Change& whole, bool handles, std::optional<Method> one_off,
                 const Objection* objection);
  void resolve(Router::Route& route, const Change& change, std::optional<Method> one_off,
               const Objection* objection);

  // After the change itself has been written.
  void cascade_from(const Change& change);
  using PlaceOf = std::function<std::optional<size_t>(const std::string& column)>;
  void cascade(const std::vector<Cascade>& cascades, uint64_t parent_id, Row before, Row after,
               const PlaceOf& place_in_parent);
  void give_up_below(const std::vector<Cascade>& cascades, uint64_t table_id);
  void add_row_to_sets(const Change& change);
  // It notes the handlers for handle().
  bool is_handled(const Routed& routed, const Change& whole);
  void handle(const Routed& routed, const Change& change, std::optional<Method> one_off,
              const Objection* objection);
  // Returns whether a handler has dealt with it.
  bool rescue(const Routed& routed, const Conflict& conflict, const Objection* objection);
  Tree event_for(const Routed& routed, const Change& whole) const;
  // `routed` and `whole` are null if it stands in for a message.
  void write_event(const Tree& event, const Routed* routed, const Change* whole,
                   std::optional<Method> one_off, const Objection* objection);
  void enqueue_for_rules(const Routed& routed, const std::optional<Change>& whole);
  bool wants_message(const Change& change, bool is_retry);
  void write_message(const Change& change, const RowOptions& options, const Objection* objection);
  bool handlers_allow(const SchemaChange& change);
  TableName own_note_name(const Change& note) const {
    return {note.table().name.schema, note.table().name.name + settings_.own_notes_suffix};
  }

  Objections try_rows(ChangeStream& changes, const RowOptions& options, const Objections& objections);
  DdlTurn turn_for(const SchemaChange& change) const;
  void follow_ddl(const Change& change, bool makes_it, uint64_t number);
  // Where a schema change commits: the number of the last one that the transaction has begun, counting all
  // its changes from 1.
  uint64_t begun_at();
  void forget_begun();
  void write_all(const std::function<void()>& finish);
  void write_batches();
  void drop_batches();

  Target& target_;
  FencingToken fencing_token_;
  DeliverySettings settings_;
  Clock& clock_;
  Arena arena_{settings_.part_bytes + mebibyte};
  Router router_;
  OriginTracker origins_;
  ConflictLog log_;
  ConstraintChecks checks_;
  std::optional<SequenceKeeper> sequences_;
  std::optional<Handlers> handlers_;
  std::optional<BoundRules> message_rules_;
  std::vector<size_t> handling_;
  Dependencies parked_;
  Resolver resolver_;
  std::function<void()> begin_ = [this] { begin(); };

  const TransactionHeader* transaction_ = nullptr;
  uint64_t changes_seen_ = 0;
  bool has_written_ = false;
  bool is_retry_ = false;
  bool is_open_ = false;
  bool has_followed_ddl_ = false;
  std::vector<Router::Route*> batched_;
  size_t parts_ = 0;
  size_t parts_with_updates_ = 0;
  std::optional<Duration> locking_since_;
  std::function<void(Position)> before_commit_;
};

}  // namespace tandem
