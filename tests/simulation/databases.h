// Two databases in memory, each with the same two tables of an integer key and a text.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/change.h"
#include "model/owned_row.h"
#include "scheduler.h"

namespace tandem::simulation {

constexpr int64_t keys_in_table = 24;
using Rows = std::map<int64_t, std::string>;
using Tables = std::array<Rows, 2>;

const std::array<SharedSchema, 2>& table_schemas();
std::optional<size_t> number_of_table(const TableName& name);
OwnedRow row_of(int64_t key, const std::string& value);
int64_t key_of(const Value* row);
// For the parts of an engine that a run has no use for.
[[noreturn]] void fail_unsimulated();

// What it takes to reach a database, or another host.
struct Server {
  void crash(Duration down_for) {
    ++incarnation;
    up_at = scheduler.elapsed() + down_for;
  }

  Scheduler& scheduler;
  Dice& dice;
  // One call in this many loses its connection.
  uint64_t cut_odds = 0;
  uint64_t incarnation = 0;
  Duration up_at{0};
};

class Connection {
 public:
  Connection(Server& server, std::stop_token stop);
  // One crossing of the network. Throws a transient error once the connection is lost.
  void travel();

 private:
  Server& server_;
  std::stop_token stop_;
  uint64_t incarnation_;
  bool is_lost_;
};

// Holds a flag up for as long as it lives.
using Claim = std::shared_ptr<void>;
// Null if somebody else has it.
Claim try_to_claim(bool& flag);

struct Commit {
  struct Step {
    Change change() const { return {operation, &table_schemas().at(table), before.view(), after.view()}; }

    Operation operation;
    size_t table;
    OwnedRow before;
    OwnedRow after;
  };

  TransactionHeader header;
  std::vector<Step> steps;
  Tables result;
};

struct SourceDatabase {
  explicit SourceDatabase(Server reached_by);

  void commit_something(bool may_truncate);
  // The first commit after it, or the end.
  std::vector<Commit>::const_iterator after(Position position) const;
  const Tables& tables_at(Position position) const { return std::prev(after(position))->result; }

  Server server;
  std::vector<Commit> log;
  Position end;
  // The log is kept from here on, once a capture holds it.
  std::optional<Position> held_from;
  std::string holder;
  Position last_snapshot;
  bool is_locked = false;
  std::function<void(Position)> on_acknowledged;
};

struct TargetDatabase {
  struct State {
    Tables tables;
    std::optional<Position> position;
    // By kind, apply and key.
    std::map<std::tuple<std::string, std::string, std::string>, std::string> records;
    int64_t epoch = 0;
  };

  Server server;
  State committed;
  bool is_locked = false;
  bool has_writer = false;
  std::function<void(const State& next)> on_commit;
};

}  // namespace tandem::simulation
