#include "engines/postgres/client/slot.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/log.h"

namespace tandem::postgres {

Position parse_lsn(std::string_view text) {
  const auto position = Position::parse(text);
  TANDEM_ASSERT(position.has_value());
  return *position;
}

std::optional<SlotState> Slot::state() {
  const Result slot = connection_.query(fmt::format(R"(
    SELECT coalesce(restart_lsn, '0/0'), coalesce(confirmed_flush_lsn, '0/0'),
           CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END,
           wal_status = 'lost', active OR EXISTS (SELECT FROM pg_replication_slots WHERE starts_with(slot_name, $2)),
           greatest(age(catalog_xmin), 0), {},
           CASE WHEN current_setting('synchronized_standby_slots', true) <> '' THEN 0
             ELSE current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots) END,
           to_jsonb(own) ->> 'invalidation_reason' = 'idle_timeout'
    FROM pg_replication_slots own WHERE slot_name = $1 AND database = current_database())",
                                                    is_named_as_standby),
                                        {name_, copy_prefix()});
  if (slot.rows() == 0) return std::nullopt;
  return SlotState{parse_lsn(slot.view(0, 0)),
                   parse_lsn(slot.view(0, 1)),
                   parse_lsn(slot.view(0, 2)),
                   static_cast<uint64_t>(slot.number(0, 5)),
                   slot.number(0, 7),
                   slot.flag(0, 3),
                   slot.flag(0, 4),
                   slot.flag(0, 6),
                   slot.flag(0, 8)};
}

SlotState Slot::verify(Position resume) {
  const auto fail = [&](const std::string& what) {
    return operator_error(
        fmt::format("replication slot {} {}, so the changes after position {} cannot be read", name_, what,
                    resume.to_string()),
        restart_capture_advice(setup_));
  };
  const auto slot = state();
  if (!slot)
    throw fail("is gone (it was dropped, or this is another server, or a failover has left it behind)");
  if (slot->has_timed_out)
    throw fail(
        "was invalidated by the server, since it was idle for longer than idle_replication_slot_timeout");
  if (slot->lost) {
    throw fail(fmt::format("was invalidated by the server (see max_slot_wal_keep_size{})",
                           setup_.standby ? " and hot_standby_feedback" : ""));
  }
  if (slot->confirmed > resume) {
    throw fail(
        fmt::format("stands at {} (it was made again, or read by something else, or the state folder is "
                    "an old one)",
                    slot->confirmed.to_string()));
  }
  if (slot->log_end < resume && setup_.standby) {
    throw transient_error("the standby has yet to reach position " + resume.to_string(),
                          "see that it is replicating");
  }
  if (slot->log_end < resume) {
    throw fail(fmt::format("is on a server whose log ends at {} (it was restored from a backup)",
                           slot->log_end.to_string()));
  }
  return *slot;
}

Position Slot::create() {
  if (const auto existing = state()) {
    if (!existing->active && !existing->lost) return existing->confirmed;
    drop();
  }
  log::info("creating replication slot {}; this waits for the transactions that are open on the source",
            name_);
  // From 17 on, a primary's standbys can keep a copy of it for a failover.
  const bool can_fail_over = connection_.version() >= 170000 && !setup_.standby;
  return parse_lsn(
      connection_
          .query(fmt::format("SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput'{})",
                             can_fail_over ? ", failover => true" : ""),
                 {name_})
          .view(0, 0));
}

void Slot::advance(Position position) {
  connection_.query("SELECT pg_replication_slot_advance($1, $2)", {name_, position.to_string()});
}

bool Slot::wait_until(const std::function<bool(const SlotState&)>& holds) {
  Clock& clock = system_clock();
  for (const Duration start = clock.elapsed(); clock.elapsed() - start < 3s;) {
    const auto slot = state();
    if (!slot || holds(*slot)) return true;
    clock.sleep(std::clamp<Duration>((clock.elapsed() - start) / 4, 1ms, 20ms), {});
  }
  return false;
}

bool Slot::wait_until_confirmed(Position position) {
  return wait_until([&](const SlotState& slot) { return slot.confirmed >= position; });
}

bool Slot::wait_until_free() {
  return wait_until([](const SlotState& slot) { return !slot.active; });
}

void Slot::drop() {
  if (!wait_until_free()) {
    throw transient_error(fmt::format("replication slot {} is in use", name_), "stop whatever is reading it");
  }
  if (state()) connection_.query("SELECT pg_drop_replication_slot($1)", {name_});
}

// A hash of the slot's name, since the name itself may already have the maximum length.
std::string Slot::copy_prefix() const { return fmt::format("tandem_ahead_{:016x}_", checksum(name_)); }

std::string Slot::copy_name(Position start) const {
  return fmt::format("{}{:x}", copy_prefix(), start.ordinal);
}

std::string Slot::statements_to_copy(Position position) const {
  return fmt::format(
      "SELECT pg_copy_logical_replication_slot('{0}', '{1}', true); "
      "SELECT pg_replication_slot_advance('{1}', '{2}'); ",
      name_, copy_name(position), position.to_string());
}

std::string Slot::peek(Position end, std::optional<int> most_messages) const {
  return peek_at(name_, end, most_messages);
}

std::string Slot::peek_at_copy(Position start, Position end) const {
  return peek_at(copy_name(start), end, std::nullopt);
}

std::string Slot::peek_at(const std::string& slot, Position end, std::optional<int> most_messages) const {
  return fmt::format(
      "pg_logical_slot_peek_binary_changes('{}', '{}', {}, 'proto_version', '2', "
      "'streaming', 'on', 'publication_names', '{}')",
      slot, end.to_string(), most_messages ? std::to_string(*most_messages) : "NULL", name_);
}

std::string Slot::start_replication_command() const {
  return fmt::format(
      "START_REPLICATION SLOT {0} LOGICAL 0/0 (proto_version '2', streaming 'on', publication_names '{0}')",
      name_);
}

}  // namespace tandem::postgres
