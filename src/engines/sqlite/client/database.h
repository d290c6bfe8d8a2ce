// sqlite/client/ wraps the SQLite library: connections, statements and transactions (here), a stage's lock
// file, and encrypted scratch files.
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

  // Each resets the statement. Parameters count from 1. A value is not copied, so it must stay valid until
  // the statement has run.
  Statement& bind(int parameter, const Value& value);
  Statement& bind(int parameter, int64_t number);
  Statement& bind(int parameter, std::string_view text);
  Statement& bind_bytes(int parameter, std::string_view bytes) {
    return bind(parameter, Value(Value::Form::bytes, bytes));
  }

  // False after the last row. The statement is then reset, and can run again.
  bool step();
  // Runs it to its end.
  void run();
  void reset() { sqlite3_reset(statement_.get()); }

  bool only_reads() const { return sqlite3_stmt_readonly(statement_.get()) != 0; }
  // In order. A bare ? has an empty name.
  std::vector<std::string> parameter_names() const;
  std::vector<std::string> column_names() const;
  bool is_null(int column) const { return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL; }
  int64_t number(int column = 0) const { return sqlite3_column_int64(statement_.get(), column); }
  std::string text(int column = 0) const { return std::string(bytes(column)); }
  std::string_view bytes(int column) const;
  // Each value keeps its storage class. Valid until the next step() or reset().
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

  // Closes the present file, so no Statement on it may still exist.
  void open(std::string path, Mode mode);

  const std::string& path() const { return path_; }
  sqlite3* handle() const { return handle_; }

  void begin_writing();
  // Call before committing what begin_writing() began. Adds the transaction's schema changes to each
  // capture's expected schema_version, so that they do not count in SchemaLog::unexplained_changes().
  void explain_own_changes();
  // Any number of statements.
  void execute(const std::string& statements);
  Statement prepare(const std::string& text) { return {*this, text}; }
  // The first value of a query's first row; 0 or empty if there is no row.
  int64_t number(const std::string& query);
  std::string text(const std::string& query);
  std::vector<std::string> first_column(const std::string& query);

  bool has_table(const std::string& name);
  bool in_transaction() const { return sqlite3_get_autocommit(handle_) == 0; }
  // Whether other connections hold the write lock for a whole second.
  bool is_write_locked();
  bool uses_wal() { return text("PRAGMA journal_mode") == "wal"; }
  // Tandem's own new files use WAL, so that readers and writers do not wait for each other.
  void use_wal_if_new() {
    if (number("PRAGMA page_count") == 0) execute("PRAGMA journal_mode = WAL");
  }
  // Throws if the file was removed or replaced, since this connection would go on using the old one.
  void require_same_file();

  // Without WAL, a commit that waits for readers also blocks new readers. So this gives up after 200 ms, with
  // a transient error.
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
