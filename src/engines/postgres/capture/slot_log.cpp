#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/thread_group.h"
#include "engines/postgres/capture/change_log.h"
#include "engines/postgres/capture/log_reader.h"
#include "engines/postgres/capture/publication.h"
#include "engines/postgres/capture/resume_filter.h"
#include "engines/postgres/capture/snapshot.h"
#include "engines/postgres/capture/source.h"
#include "engines/postgres/capture/timeline.h"
#include "engines/postgres/client/slot.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/replica_identity.h"

namespace tandem::postgres {
namespace {

class SlotLog : public ChangeLog {
 public:
  explicit SlotLog(const LogAccess& access) : access_(access) {}

  std::vector<std::string> create(bool may_take_all) override {
    return publication_.create(may_take_all, access_.stop);
  }
  std::string joining() const override {
    return fmt::format("ALTER PUBLICATION {} ADD TABLE ONLY %1$s", object_name(access_.setup.id));
  }
  void verify_list() override { publication_.verify(); }
  CapturedTables set_tables(const WantedTables& wanted) override { return publication_.set_tables(wanted); }

  void verify(const Checkpoint& resume) override {
    require_same_history(connection_, access_.url, resume, access_.setup, access_.stop);
    slot().verify(resume.position);
    publication_.verify();
  }

  bool has_changes(const Checkpoint& resume, Position goal) override {
    const SlotState state = slot().verify(resume.position);
    if (state.active || (access_.setup.standby && state.log_end < goal)) return true;
    // Anything but the begin and commit of an empty transaction, which PostgreSQL 14 sends, is a change.
    constexpr int most_messages = 10000;
    return slot_server()
        .execute(fmt::format("SELECT count(*) >= {} OR bool_or(get_byte(data, 0) NOT IN (66, 67)) FROM {}",
                             most_messages, slot().peek(goal, most_messages)))
        .flag();
  }

  std::optional<HeldLog> held() override {
    const auto slot = this->slot().state();
    if (!slot || slot->lost || slot->restart.ordinal == 0) return std::nullopt;
    const int64_t limit =
        slot_server().execute("SELECT pg_size_bytes(current_setting('max_slot_wal_keep_size'))").number();
    return HeldLog{slot->log_end.ordinal - std::min(slot->restart, slot->log_end).ordinal,
                   limit < 0 ? std::nullopt : std::optional<uint64_t>(limit)};
  }

  std::vector<std::string> installed_objects() override {
    std::vector<std::string> objects;
    if (slot().state()) objects.push_back("replication slot " + slot().name());
    if (publication_.exists()) objects.push_back("publication " + slot().name());
    for (const ChangedIdentity& identity : changed_identities(connection_, slot().name())) {
      objects.push_back("the replica identity of " + identity.table.to_string());
    }
    return objects;
  }

  Checkpoint hold() override {
    return {access_.setup.standby ? create_on_standby() : slot().create(),
            LogToken{.timeline = current_timeline(connection_)}.to_string()};
  }

  std::unique_ptr<LogReader> read(const Checkpoint& resume) override {
    return open_log_reader(connection_, access_.setup.standby.value_or(access_.url), slot_server(),
                           access_.setup, resume, access_.stop);
  }

  Position current_position() override {
    return parse_lsn(
        connection_.execute(fmt::format("SET LOCAL synchronous_commit = local; {}", empty_commit))
            .view(0, 0));
  }

  // Only a new slot gives a snapshot together with its exact position. An ordinary connection imports the
  // snapshot, so that the slot can be dropped at once.
  std::unique_ptr<Snapshot> take_snapshot() override {
    return postgres::take_snapshot(access_.url, connection_, access_.stop, [&](Connection& holder) {
      log::info("taking a snapshot; this waits for the transactions that are open on the source");
      Connection walsender(access_.url, access_.stop, Connection::Mode::replication);
      const Result slot = walsender.execute(fmt::format(
          "CREATE_REPLICATION_SLOT tandem_snapshot_{:016x} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
          random_number()));
      holder.execute(begin_in_snapshot(slot.text(0, 2)));
      walsender.execute("DROP_REPLICATION_SLOT " + slot.text(0, 0));
      wait_for_standbys(slot.text(0, 1));
      return parse_lsn(slot.view(0, 1));
    });
  }

  // The config may have named no standby when the slot was made.
  void release() override {
    Slot(connection_, access_.setup).drop();
    if (access_.setup.standby) slot().drop();
  }
  void remove() override { publication_.drop(); }

 private:
  // Connects to the standby only on first use, since snapshots and current_position() need only the primary.
  Connection& slot_server() {
    if (!access_.setup.standby) return connection_;
    return standby_ ? *standby_ : standby_.emplace(*access_.setup.standby, access_.stop);
  }

  // Waits for synchronized_standby_slots as the capture's slot does, so that a copy has no row that a
  // failover could lose.
  void wait_for_standbys(const std::string& position) {
    const std::string is_behind = R"(
      SELECT FROM pg_replication_slots WHERE coalesce(restart_lsn, '0/0') < $1
        AND slot_name = ANY (regexp_split_to_array(lower(current_setting('synchronized_standby_slots', true)), '[\s,"]+')))";
    for (bool has_told = false; !access_.setup.standby && connection_.query(is_behind, {position}).rows() > 0;
         system_clock().sleep(20ms, access_.stop)) {
      if (!std::exchange(has_told, true)) log::info("waiting for the standbys in synchronized_standby_slots");
    }
  }

  Slot slot() { return {slot_server(), access_.setup}; }

  // The slot must start after the publication was created. On a standby it can start only at a record of
  // running transactions, which only the primary writes, so a thread keeps prompting the primary for one.
  Position create_on_standby() {
    const Position published = current_position();
    while (parse_lsn(slot_server().execute("SELECT pg_last_wal_replay_lsn()").view(0, 0)) < published) {
      system_clock().sleep(20ms, access_.stop);
    }
    ThreadGroup prompter;
    prompter.start([this](const std::stop_token& stop) {
      Connection primary(access_.url, stop);
      const bool may_log =
          primary.execute("SELECT has_function_privilege('pg_log_standby_snapshot()', 'EXECUTE')").flag();
      // Without that right, keep the primary busy: it then writes the record every 15 seconds.
      for (;; system_clock().sleep(200ms, stop)) {
        primary.execute(may_log ? "SELECT pg_log_standby_snapshot()" : empty_commit);
      }
    });
    return slot().create();
  }

  LogAccess access_;
  Connection& connection_ = access_.connection;
  std::optional<Connection> standby_;
  Publication publication_{connection_, access_.setup};
};

}  // namespace

std::unique_ptr<ChangeLog> open_slot_log(const LogAccess& access) {
  return std::make_unique<SlotLog>(access);
}

}  // namespace tandem::postgres
