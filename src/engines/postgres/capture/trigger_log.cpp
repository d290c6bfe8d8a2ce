// Triggers log rows inside the application's transaction, which cannot know its place in the commit order. So
// positions are assigned afterwards, by *sealing*: whoever needs a position numbers the transactions that
// have become visible since the last seal. A snapshot thus has an exact position, and nobody waits for open
// transactions.

#include <algorithm>
#include <map>
#include <set>

#include "engines/postgres/capture/change_log.h"
#include "engines/postgres/capture/publication.h"
#include "engines/postgres/capture/snapshot.h"
#include "engines/postgres/capture/source.h"
#include "engines/postgres/capture/trigger_reader.h"
#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/client/locks.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/own_schema.h"
#include "engines/postgres/installed/shared_tables.h"
#include "engines/postgres/installed/trigger_sql.h"
#include "engines/postgres/installed/versions.h"

namespace tandem::postgres {
namespace {

class TriggerLog : public ChangeLog {
 public:
  explicit TriggerLog(const LogAccess& access) : access_(access) {}

  std::string joining() const override { return sql_.create_triggers("%1$s"); }

  std::vector<std::string> create(bool /*may_take_all*/) override {
    if (exists()) return {};
    remove();
    connection_.execute("BEGIN");
    install_shared_tables(connection_);
    connection_.execute(fmt::format("{}; {}; COMMIT", sql_.create_objects(), set_own_grants));
    return {};
  }

  void verify_list() override {
    if (!exists()) verify({});
    connection_.query(sql_("INSERT INTO tandem.home_{id} VALUES ($1) ON CONFLICT DO NOTHING"),
                      {lineage(connection_)});
  }

  CapturedTables set_tables(const WantedTables& asked) override {
    const std::vector<SourceTable>& tables = asked.tables;
    std::map<uint64_t, std::string> unfit = tables_out_of_reach(connection_, tables);
    const std::map<TableName, Member> before = members();
    std::set<TableName> wanted = own_logged_tables();
    std::set<uint64_t> wanted_oids;
    const auto add = [&](std::set<TableName> names) {
      std::erase_if(names,
                    [&](const TableName& name) { return before.contains(name) && before.at(name).is_whole; });
      return names.empty() || try_with_locks(connection_, LockStrength::strong, [&] {
               for (const TableName& name : names)
                 connection_.execute(sql_.create_triggers(identifier(name)));
             });
    };
    // Tandem's own tables come first: no user row may be logged without its transaction's provenance.
    const bool knows_provenance = add(wanted);
    for (const SourceTable& table : tables) {
      std::set<TableName> names = {table.schema.name};
      if (table.is_versioned) names.insert(version_table(table.schema));
      wanted.insert(names.begin(), names.end());
      wanted_oids.insert(table.schema.id);
      if (unfit.contains(table.schema.id)) continue;
      if (!knows_provenance || std::ranges::count(asked.unversioned, table.schema.name) > 0 || !add(names)) {
        unfit[table.schema.id] = locked_reason;
      }
    }
    std::map<uint64_t, LoggedTable> logged;
    for (const auto& [name, member] : members()) {
      const bool is_known = name.schema == "tandem" || asked.listed.contains(member.oid);
      if (is_known && !wanted.contains(name) && !wanted_oids.contains(member.oid)) try_to_drop(name);
      if (member.is_whole) logged[member.oid] = {name, member.stretch, member.columns_ever};
    }
    return captured_tables_of(tables, logged, unfit);
  }

  void verify(const Checkpoint& resume) override { verify_trigger_log(access_, resume); }

  bool has_changes(const Checkpoint& resume, Position goal) override { return resume.position < goal; }

  // The table does not shrink when rows are deleted, so the row count is estimated from the sequence.
  std::optional<HeldLog> held() override {
    if (!exists()) return std::nullopt;
    const Result bytes = connection_.execute(sql_(R"(
      SELECT least(pg_total_relation_size('tandem.changes_{id}'),
                   coalesce(avg(size) * ((SELECT last_value FROM tandem.numbers_{id}) - min(number) + 1), 0))::int8
      FROM (SELECT number, 100 + coalesce(pg_column_size(shape), 0) + coalesce(pg_column_size(before), 0) + coalesce(pg_column_size(after), 0) AS size
            FROM tandem.changes_{id} ORDER BY xid LIMIT 1000) oldest)"));
    return HeldLog{static_cast<uint64_t>(bytes.number())};
  }

  std::vector<std::string> installed_objects() override {
    if (!has_own_table(connection_, sql_("changes_{id}"))) return {};
    return {sql_("the table tandem.changes_{id} and the triggers that fill it")};
  }

  Checkpoint hold() override {
    const Position start = current_position();
    return {start, token_at(access_, start)};
  }

  std::unique_ptr<LogReader> read(const Checkpoint& resume) override {
    return open_trigger_reader(access_, resume);
  }

  Position current_position() override {
    if (!exists()) verify({});
    return seal_trigger_log(access_);
  }

  std::unique_ptr<Snapshot> take_snapshot() override {
    return postgres::take_snapshot(access_.url, connection_, access_.stop, [&](Connection& holder) {
      connection_.execute(sql_("BEGIN; SELECT pg_advisory_xact_lock(x'{id}'::bigint)"));
      const Position position = seal_trigger_log(
          access_,
          holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT pg_current_snapshot()")
              .text());
      connection_.execute("COMMIT");
      return position;
    });
  }

  // Drops the commits table first, so that a log whose triggers are partly removed cannot pass for complete.
  void release() override {
    if (exists()) connection_.execute(sql_("DROP TABLE tandem.commits_{id}"));
    remove();
  }

  void remove() override {
    if (!has_own_table(connection_, sql_("changes_{id}"))) return;
    for (const auto& member : members()) {
      retry_while_locked(member.first.to_string(), [&] { return try_to_drop(member.first); });
    }
    connection_.execute(sql_.drop_objects());
  }

 private:
  struct Member {
    uint64_t oid = 0;
    // Changes once a trigger has been disabled, even if it is enabled again.
    int64_t stretch = 0;
    int64_t columns_ever = 0;
    bool is_whole = false;
  };

  bool exists() { return has_own_table(connection_, sql_("commits_{id}")); }

  std::map<TableName, Member> members() {
    const Result found = connection_.execute(sql_(R"(
      SELECT nspname, relname, c.oid, sum(g.oid::int8 + g.xmin::text::int8), relnatts, count(*) FILTER (WHERE tgenabled = 'A') = 3
      FROM pg_trigger g JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = relnamespace
      WHERE starts_with(tgname, '_tandem_log_{id}') GROUP BY 1, 2, 3, 5)"));
    std::map<TableName, Member> members;
    for (int row = 0; row < found.rows(); ++row) {
      members[{found.text(row, 0), found.text(row, 1)}] = {static_cast<uint64_t>(found.number(row, 2)),
                                                           found.number(row, 3), found.number(row, 4),
                                                           found.flag(row, 5)};
    }
    return members;
  }

  bool try_to_drop(const TableName& table) {
    return try_with_locks(connection_, LockStrength::strong,
                          [&] { connection_.execute(sql_.drop_triggers(table)); });
  }

  LogAccess access_;
  Connection& connection_ = access_.connection;
  TriggerSql sql_{access_.setup.id};
};

}  // namespace

std::unique_ptr<ChangeLog> open_trigger_log(const LogAccess& access) {
  return std::make_unique<TriggerLog>(access);
}

}  // namespace tandem::postgres
