#pragma once

#include <sqlite3.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "model/settings/database_url.h"
#include "model/value.h"

namespace tandem::sqlite {

inline std::string identifier(std::string_view name) { return enquote(name, '"'); }

inline std::string path_of(const DatabaseUrl& url) { return url.address.substr(url.address.find(':') + 1); }

// The same for every path that leads to one file. Empty if there is no such file.
std::string file_identity(const std::string& path);

class Database;

class Statement {
 public:
  Statement(Database& database, const std::string& text);

  // Each starts the statement again. Parameters count from 1. A value must stay as it is until the
  // statement has run.
  Statement& bind(int parameter, const Value& value);
  Statement& bind(int parameter, int64_t number);
  Statement& bind(int parameter, std::string_view text);
  Statement& bind_bytes(int parameter, std::string_view bytes) {
    return bind(parameter, Value(Value::Form::bytes, bytes));
  }

  // False at the end, after which it can run again.
  bool step();
  // Runs it to its end.
  void run();
  void reset() { sqlite3_reset(statement_.get()); }

  bool only_reads() const { return sqlite3_stmt_readonly(statement_.get()) != 0; }
  // In order. One that is a bare ? has an empty name.
  std::vector<std::string> parameter_names() const;
  std::vector<std::string> column_names() const;
  bool is_null(int column) const { return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL; }
  int64_t number(int column = 0) const { return sqlite3_column_int64(statement_.get(), column); }
  std::string text(int column = 0) const { return std::string(bytes(column)); }
  std::string_view bytes(int column) const;
  // With each value's storage class. Valid until the statement moves on.
  Row row(int first_column, size_t count);

 private:
  Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
  std::vector<Value> values_;
  std::vector<std::array<char, 32>> digits_;
};

// One connection, for one thread. A call waits a while for a lock, and throws Stopped soon after a
// stop is requested.
class Database {
 public:
  enum class Mode { existing, create };

  Database(std::string path, Mode mode, std::stop_token stop);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database() { sqlite3_close_v2(handle_); }

  // Closes the present file. No statement may be left.
  void open(std::string path, Mode mode);

  const std::string& path() const { return path_; }
  sqlite3* handle() const { return handle_; }

  void begin_writing();
  // Before that transaction's commit. Tells each capture how many schema changes were Tandem's.
  void explain_own_changes();
  // Any number of statements.
  void execute(const std::string& statements);
  Statement prepare(const std::string& text) { return {*this, text}; }
  // Of a query's first row; 0 or empty if it has none.
  int64_t number(const std::string& query);
  std::string text(const std::string& query);
  std::vector<std::string> first_column(const std::string& query);

  bool has_table(const std::string& name);
  bool in_transaction() const { return sqlite3_get_autocommit(handle_) == 0; }
  // By another connection, for a whole second.
  bool is_write_locked();
  bool uses_wal() { return text("PRAGMA journal_mode") == "wal"; }
  // In a file of Tandem's own making, readers and writers should not have to wait for each other.
  void use_wal_if_new() {
    if (number("PRAGMA page_count") == 0) execute("PRAGMA journal_mode = WAL");
  }
  // Throws if another file has taken its place, since changes would go to one that nobody sees.
  void require_same_file();

  // Without WAL, a commit that waits for readers keeps new ones out. This one soon gives up, with a
  // transient error.
  void commit_promptly();

  // From now on, a requested stop interrupts nothing, and locks are waited for only briefly.
  void finish_despite_stop();
  [[noreturn]] void fail() const;

 private:
  int on_busy(int attempts);

  std::string path_;
  int64_t version_at_begin_ = 0;
  std::stop_token stop_;
  sqlite3* handle_ = nullptr;
  Duration lock_timeout_ = 30s;
  Duration busy_since_{0};
};

// Rolls back unless committed.
class Transaction {
 public:
  enum class Kind { read, write };

  Transaction(Database& database, Kind kind) : database_(database), kind_(kind) {
    kind == Kind::write ? database_.begin_writing() : database_.execute("BEGIN");
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() {
    if (database_.in_transaction()) sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  }

  void commit() {
    if (kind_ == Kind::write) database_.explain_own_changes();
    database_.commit_promptly();
  }

 private:
  Database& database_;
  Kind kind_;
};

}  // namespace tandem::sqlite
