// Databases in memory. They stand where a real engine has its server and its client library.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <tuple>
#include <vector>

#include "model/owned_row.h"
#include "model/schema_change.h"

namespace tandem::memory {

// By column. One that is missing is NULL.
using Cells = std::map<std::string, std::string>;

// It has the integer key "id", and then columns of text.
struct Table {
  void rename_column(const std::string& from, const std::string& to);
  void drop_column(const std::string& column);

  // Two databases number their tables differently.
  bool operator==(const Table& other) const { return columns == other.columns && rows == other.rows; }

  uint64_t id = 0;
  std::vector<std::string> columns;
  std::map<int64_t, Cells> rows;
};
// All are in the schema "public".
using Tables = std::map<std::string, Table>;

TableSchema schema_of(const std::string& name, const Table& table);
// Throws an error with the detail `missing` if there is no such table, or it lacks a column.
const Table& table_for(const Tables& tables, const TableSchema& wanted);
OwnedRow row_of(const TableSchema& table, int64_t key, const Cells& cells);
int64_t key_of(const Value* row);

// The way to a database. This one never fails or waits; the simulation's does.
class Server {
 public:
  // One crossing of the network. It throws a transient error once its connection is lost.
  using Travel = std::function<void()>;

  virtual ~Server() = default;
  virtual Travel connect(const std::stop_token& stop);
  // It may give up early.
  virtual void wait_until(const std::function<bool()>& /*condition*/) {}
  // The time that it takes to get at a row.
  virtual void reach_row() {}
  // A number below `ways`, where an engine is free to act in several.
  virtual uint64_t choose(uint64_t ways) { return ways - 1; }
};

// Holds a flag up for as long as it lives.
using Claim = std::shared_ptr<void>;
// Null if somebody else has it.
Claim try_to_claim(bool& flag);

struct Commit {
  struct Step {
    Change change() const { return {operation, &schema, before.view(), after.view()}; }

    Operation operation;
    SharedSchema schema;
    OwnedRow before;
    OwnedRow after;
  };

  TransactionHeader header;
  std::vector<Step> steps;
  Tables result;
};

class SourceDatabase {
 public:
  SourceDatabase(Server& reached_by, const Tables& at_first);

  // What an application does. It is logged as PostgreSQL would log it, and nobody else sees it until
  // commit().
  void insert(const std::string& table, int64_t key, const Cells& cells);
  void update(const std::string& table, int64_t key, const Cells& cells);
  void move(const std::string& table, int64_t key, int64_t new_key, const Cells& cells);
  void erase(const std::string& table, int64_t key);
  void truncate(const std::string& table);
  void create_table(const std::string& table);
  // Without `from` it adds a column, and without `to` it drops one.
  void alter_column(const std::string& table, const std::string& from, const std::string& to);
  const Tables& uncommitted() const { return open_.result; }
  void commit(int64_t time_us = 0);

  // The first commit after it, or the end.
  std::vector<Commit>::const_iterator after(Position position) const;
  const Tables& tables_at(Position position) const { return std::prev(after(position))->result; }
  const Tables& tables() const { return log.back().result; }

  Server& server;
  // The first holds only the tables as they were at first.
  std::vector<Commit> log;
  Position end;
  uint64_t schema_version = 0;
  // The tables whose old rows are logged whole.
  std::set<std::string> with_old_rows;
  // The log is kept from here on, once a capture holds it.
  std::optional<Position> held_from;
  std::string holder;
  Position last_snapshot;
  bool is_locked = false;
  std::function<void(Position)> on_acknowledged = [](Position) {};

 private:
  const SharedSchema& logged_schema(const std::string& table);
  OwnedRow take_row(const std::string& table, int64_t key);
  OwnedRow put_row(const std::string& table, int64_t key, const Cells& cells);
  Definition define(const std::string& table) const;
  void log_alteration(const Alteration& alteration);

  Commit open_;
  std::map<std::string, SharedSchema> schemas_;
  // By table and column.
  std::map<std::pair<std::string, std::string>, std::string> column_ids_;
};

struct TargetDatabase {
  bool is_being_written() const { return has_writer || unfenced_transactions > 0; }

  struct State {
    Tables tables;
    std::optional<Position> position;
    // By kind, apply and key.
    std::map<std::tuple<std::string, std::string, std::string>, std::string> records;
    int64_t epoch = 0;
  };

  Server& server;
  State committed;
  bool is_locked = false;
  bool has_writer = false;
  // By table and key: the locks of the transactions that write side by side.
  std::map<std::pair<std::string, int64_t>, bool> row_locks;
  size_t unfenced_transactions = 0;
  // How many transactions began while such a one was open.
  uint64_t overlaps = 0;
  std::function<void(const State& next)> on_commit = [](const State&) {};
};

}  // namespace tandem::memory
