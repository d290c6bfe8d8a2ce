#pragma once

#include <optional>
#include <string>

#include <functional>
#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// The name of both the capture's slot and its publication. It needs no quoting.
inline std::string object_name(const std::string& capture_id) { return "tandem_" + capture_id; }

// An SQL condition: synchronous_standby_names matches this session's name.
constexpr std::string_view is_named_as_standby = R"(
  (strpos(current_setting('synchronous_standby_names'), '*') > 0 OR lower(current_setting('application_name')) =
   ANY (regexp_split_to_array(lower(nullif(current_setting('synchronous_standby_names'), '')), '[\s,"()]+'))))";

Position parse_lsn(std::string_view text);

struct SlotState {
  // Decoding reads the log from here, and sends the commits after `confirmed`.
  Position restart;
  Position confirmed;
  // How far the server has flushed its log.
  Position log_end;
  // About how many transactions have written since the restart position.
  uint64_t transactions = 0;
  // How many copies of the slot may be made. 0 with synchronized_standby_slots, which a copy would not
  // honour.
  int64_t spare_slots = 0;
  bool lost = false;
  // The slot, or a temporary copy of it, is being read.
  bool active = false;
  // A walsender of ours could be taken for a synchronous standby.
  bool would_be_synchronous = false;
  bool has_timed_out = false;
};

// A capture's replication slot. Both arguments must outlive it.
class Slot {
 public:
  Slot(Connection& connection, const CaptureSetup& setup)
      : connection_(connection), setup_(setup), name_(object_name(setup.id)) {}

  const std::string& name() const { return name_; }

  // Nothing if there is no such slot.
  std::optional<SlotState> state();
  // Throws unless the slot can deliver everything after `resume`.
  SlotState verify(Position resume);
  // Waits for the transactions that are open. Returns where the slot stands.
  Position create();
  // Moves the slot to `position`. The server reads its log from the restart position up to there.
  void advance(Position position);
  // Waits a moment for a walsender to confirm `position` in the slot. False if it has not.
  bool wait_until_confirmed(Position position);
  // Waits a moment for a reader that is just leaving. False if the slot stays in use.
  bool wait_until_free();
  void drop();

  // The FROM item that decodes the slot up to `end` without consuming it.
  std::string peek(Position end, std::optional<int> most_messages = std::nullopt) const;
  // To decode ahead: SQL that makes a temporary copy of the slot at `position`, and peek() for that copy.
  std::string statements_to_copy(Position position) const;
  std::string peek_at_copy(Position start, Position end) const;
  std::string start_replication_command() const;

 private:
  std::string copy_prefix() const;
  std::string copy_name(Position start) const;
  std::string peek_at(const std::string& slot, Position end, std::optional<int> most_messages) const;
  bool wait_until(const std::function<bool(const SlotState&)>& holds);

  Connection& connection_;
  const CaptureSetup& setup_;
  std::string name_;
};

}  // namespace tandem::postgres
