#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "apply/row/change_writer.h"
#include "apply/row/handlers.h"

namespace tandem {

// Gives changes, conflicts, messages and schema changes to the user's handlers, and writes what those return.
// Messages without a handler pass through here too.
class HandlerRunner {
 public:
  // The references must outlive it.
  HandlerRunner(TargetTransaction& transaction, IncomingTransaction& incoming, ChangeWriter& writer,
                const WriteSettings& settings, Clock& clock, const std::stop_token& stop);

  // Whether any handler takes the change. Remembers which handlers, for write_row().
  bool is_handled(const BoundChange& bound, const Change& whole);
  // Writes through those handlers if `handles`, or else directly. A conflict goes to rescue().
  void write_row(const BoundChange& bound, const Change& whole, bool handles, std::optional<Method> one_off,
                 const Objection* objection);
  // Runs those handlers, and leaves it to `write` to write each result that is like any other change of the
  // table.
  using WriteResult = std::function<void(const Change& original, const Change& result)>;
  void handle_in_batch(const BoundChange& bound, const Change& whole, const WriteResult& write);
  // For such a result. A conflict fails the batch, since it is the original change that rescue() must be
  // given.
  void write_result(TableBinding& binding, const Change& result) {
    writer_.write(binding, result, std::nullopt, nullptr);
  }
  // Offers the conflict to the "conflict" and "error" handlers. Returns whether one handled it.
  bool rescue(const BoundChange& bound, const Conflict& conflict, const Objection* objection);
  // Enqueues the change as a message for each matching rule that has `queue`.
  void enqueue_for_rules(const BoundChange& bound, const std::optional<Change>& whole);

  // Counts the message, and says whether the target is to get it.
  bool wants_message(const Change& change);
  void write_message(const Change& change, std::optional<Method> one_off, const Objection* objection);

  bool handlers_allow(const SchemaChange& change);
  // After a schema change, or its rollback.
  void forget_tables() {
    if (handlers_) handlers_->forget_tables();
  }

 private:
  void handle(const BoundChange& bound, const Change& change, std::optional<Method> one_off,
              const Objection* objection, const WriteResult* in_batch = nullptr);
  Tree event_for(const BoundChange& bound, const Change& whole) const;
  // `bound` and `whole` are null if the event came from a message.
  void write_event(const Tree& event, const BoundChange* bound, const Change* whole,
                   std::optional<Method> one_off, const Objection* objection,
                   const WriteResult* in_batch = nullptr);

  TargetTransaction& transaction_;
  IncomingTransaction& incoming_;
  ChangeWriter& writer_;
  const WriteSettings& settings_;
  std::optional<Handlers> handlers_;
  std::optional<BoundRules> message_rules_;
  std::vector<size_t> handling_;
};

}  // namespace tandem
