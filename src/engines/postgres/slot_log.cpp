#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "engines/postgres/change_log.h"
#include "engines/postgres/log_reader.h"
#include "engines/postgres/postgres.h"
#include "engines/postgres/publication.h"
#include "engines/postgres/replica_identity.h"
#include "engines/postgres/slot.h"
#include "engines/postgres/snapshot.h"

namespace tandem::postgres {
namespace {

class SlotLog : public ChangeLog {
 public:
  explicit SlotLog(const LogAccess& access) : access_(access) {}

  void create() override { publication_.create(); }
  void verify_list() override { publication_.verify(); }
  Following set_tables(const std::vector<SourceTable>& tables,
                       const std::vector<TableName>& unversioned) override {
    return publication_.set_tables(tables, unversioned);
  }

  void verify(const Checkpoint& resume) override {
    slot_.verify(resume.position);
    publication_.verify();
  }

  bool has_changes(const Checkpoint& resume, Position goal) override {
    const SlotState slot = slot_.verify(resume.position);
    if (slot.active) return true;
    // Anything but the begin and commit of an empty transaction, which PostgreSQL 14 sends, is a change.
    constexpr int most_messages = 10000;
    return connection_
        .execute(fmt::format("SELECT count(*) >= {} OR bool_or(get_byte(data, 0) NOT IN (66, 67)) FROM {}",
                             most_messages, slot_.peek(goal, most_messages)))
        .flag();
  }

  std::optional<HeldLog> held() override {
    const auto slot = slot_.state();
    if (!slot || slot->lost || slot->restart.ordinal == 0) return std::nullopt;
    const int64_t limit =
        connection_.execute("SELECT pg_size_bytes(current_setting('max_slot_wal_keep_size'))").number();
    return HeldLog{slot->log_end.ordinal - std::min(slot->restart, slot->log_end).ordinal,
                   limit < 0 ? std::nullopt : std::optional<uint64_t>(limit)};
  }

  std::vector<std::string> installed_objects() override {
    std::vector<std::string> objects;
    if (slot_.state()) objects.push_back("replication slot " + slot_.name());
    if (publication_.exists()) objects.push_back("publication " + slot_.name());
    for (const ChangedIdentity& identity : changed_identities(connection_, slot_.name())) {
      objects.push_back("REPLICA IDENTITY FULL on " + identity.table.to_string());
    }
    return objects;
  }

  Checkpoint hold() override { return {.position = slot_.create()}; }

  std::unique_ptr<LogReader> read(const Checkpoint& resume) override {
    return open_log_reader(access_.url, connection_, access_.setup, resume, access_.stop);
  }

  // Committing something flushes the log, and with it every earlier commit that did not wait for that.
  Position mark() override {
    return parse_lsn(
        connection_
            .execute(
                "SET LOCAL synchronous_commit = local; SELECT pg_logical_emit_message(true, 'tandem', '')")
            .view(0, 0));
  }

  // Only a new slot gives a snapshot together with its exact position. The snapshot moves to an ordinary
  // connection, so that the slot can go at once.
  std::unique_ptr<Snapshot> take_snapshot() override {
    return postgres::take_snapshot(access_.url, connection_, access_.stop, [&](Connection& holder) {
      log::info("taking a snapshot; this waits for the transactions that are open on the source");
      Connection walsender(access_.url, access_.stop, Connection::Mode::replication);
      const Result slot = walsender.execute(fmt::format(
          "CREATE_REPLICATION_SLOT tandem_snapshot_{:016x} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
          random_number()));
      holder.execute(begin_in_snapshot(slot.text(0, 2)));
      walsender.execute("DROP_REPLICATION_SLOT " + slot.text(0, 0));
      return parse_lsn(slot.view(0, 1));
    });
  }

  void release() override { slot_.drop(); }
  void remove() override { publication_.drop(); }

 private:
  LogAccess access_;
  Connection& connection_ = access_.connection;
  Slot slot_{connection_, access_.setup};
  Publication publication_{connection_, access_.setup};
};

}  // namespace

std::unique_ptr<ChangeLog> open_slot_log(const LogAccess& access) {
  return std::make_unique<SlotLog>(access);
}

}  // namespace tandem::postgres
