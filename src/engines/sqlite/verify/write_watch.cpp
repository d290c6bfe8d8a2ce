// Each watched table has a row in _tandem_watched_ID, which its three triggers delete on any write. An
// apply's connection fires no triggers. DDL can alter rows too, so a row counts only while schema_version is
// unchanged.

#include "engines/sqlite/verify/write_watch.h"

#include <fmt/format.h>

#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {
namespace {

class SqliteWriteWatch : public WriteWatch {
 public:
  SqliteWriteWatch(const DatabaseUrl& url, const std::string& apply_id, const std::stop_token& stop)
      : database_(path_of(url), Database::Mode::existing, stop),
        name_(fmt::format("_tandem_watched_{:012x}", checksum(apply_id) >> 16)),
        own_triggers_(fmt::format("FROM sqlite_master WHERE type = 'trigger' AND name GLOB '{}_*'", name_)) {}

  void start(const std::set<TableName>& tables) override {
    Transaction transaction(database_, Transaction::Kind::write);
    database_.execute(
        fmt::format("CREATE TABLE IF NOT EXISTS {0} (name TEXT PRIMARY KEY, is_confirmed INTEGER NOT NULL, "
                    "version INTEGER); DELETE FROM {0} WHERE version IS NOT {1}",
                    name_, version()));
    drop_triggers();
    for (const TableName& table : tables) {
      if (!database_.has_table(table.name)) continue;
      const std::string text = enquote(table.name, '\'');
      for (const char* event : {"INSERT", "UPDATE", "DELETE"}) {
        database_.execute(fmt::format(
            "CREATE TRIGGER {0}_{1:016x}_{2} AFTER {2} ON {3} BEGIN DELETE FROM {0} WHERE name = {4}; END",
            name_, checksum(table.name), event, identifier(table.name), text));
      }
      database_.execute(fmt::format("INSERT OR IGNORE INTO {} VALUES ({}, 0, NULL)", name_, text));
    }
    database_.execute(fmt::format("UPDATE {} SET version = {}", name_, version()));
    transaction.commit();
  }

  void confirm() override { database_.execute(fmt::format("UPDATE {} SET is_confirmed = 1", name_)); }

  std::set<TableName> unwritten() override {
    if (!database_.has_table(name_)) return {};
    std::set<TableName> tables;
    for (std::string& name : database_.first_column(
             fmt::format("SELECT name FROM {} WHERE is_confirmed AND version = {}", name_, version())))
      tables.insert({"main", std::move(name)});
    return tables;
  }

  void remove() override {
    if (!database_.has_table(name_)) return;
    Transaction transaction(database_, Transaction::Kind::write);
    drop_triggers();
    database_.execute("DROP TABLE " + name_);
    transaction.commit();
  }

 private:
  int64_t version() { return database_.number("PRAGMA schema_version"); }

  void drop_triggers() {
    for (const std::string& trigger : database_.first_column("SELECT name " + own_triggers_))
      database_.execute("DROP TRIGGER " + trigger);
  }

  Database database_;
  std::string name_;
  std::string own_triggers_;
};

}  // namespace

std::unique_ptr<WriteWatch> open_write_watch(const DatabaseUrl& url, const std::string& apply_id,
                                             const std::stop_token& stop) {
  return std::make_unique<SqliteWriteWatch>(url, apply_id, stop);
}

}  // namespace tandem::sqlite
