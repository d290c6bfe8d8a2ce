#include "databases.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tandem::simulation {
namespace {

SharedSchema make_schema(uint64_t id, const char* name) {
  return std::make_shared<const TableSchema>(
      TableSchema{id,
                  {"public", name},
                  {{"id", LogicalType::integer, "integer"}, {"v", LogicalType::text, "text"}},
                  {0}});
}

// Logged as PostgreSQL would log it: the old key only if it goes.
Commit::Step change_something(Dice& dice, Tables& tables, bool may_truncate) {
  const size_t table = dice.below(tables.size());
  Rows& rows = tables.at(table);
  const auto key = static_cast<int64_t>(dice.below(keys_in_table));
  const auto other_key = static_cast<int64_t>(dice.below(keys_in_table));
  const std::string value = dice.bytes(dice.below(dice.one_in(20) ? 6000 : 400));
  OwnedRow old_key = row_of(key, "");
  old_key.set(1, Value());
  if (may_truncate && dice.one_in(200)) {
    rows.clear();
    return {Operation::truncate, table};
  }
  if (rows.try_emplace(key, value).second) return {Operation::insert, table, {}, row_of(key, value)};
  if (dice.one_in(2)) return {Operation::update, table, {}, row_of(key, rows[key] = value)};
  rows.erase(key);
  if (rows.contains(other_key) || dice.one_in(2)) return {Operation::erase, table, old_key};
  return {Operation::update, table, old_key, row_of(other_key, rows[other_key] = value)};
}

}  // namespace

const std::array<SharedSchema, 2>& table_schemas() {
  static const std::array<SharedSchema, 2> schemas = {make_schema(1, "one"), make_schema(2, "two")};
  return schemas;
}

std::optional<size_t> number_of_table(const TableName& name) {
  for (const SharedSchema& schema : table_schemas()) {
    if (schema->name == name) return schema->id - 1;
  }
  return std::nullopt;
}

OwnedRow row_of(int64_t key, const std::string& value) {
  OwnedRow row;
  row.add({Value::Form::integer, std::to_string(key)});
  row.add({Value::Form::text, value});
  return row;
}

int64_t key_of(const Value* row) { return parse_integer<int64_t>(row->content()).value(); }

void fail_unsimulated() { throw Error(ErrorKind::bug, "the simulated engine cannot do that"); }

Connection::Connection(Server& server, std::stop_token stop)
    : server_(server),
      stop_(std::move(stop)),
      incarnation_(server.incarnation),
      is_lost_(server.scheduler.elapsed() < server.up_at) {
  travel();
}

void Connection::travel() {
  server_.scheduler.take_time();
  throw_if_stopped(stop_);
  is_lost_ = is_lost_ || incarnation_ != server_.incarnation || server_.dice.one_in(server_.cut_odds);
  if (is_lost_) throw transient_error("the connection is lost");
}

Claim try_to_claim(bool& flag) {
  if (std::exchange(flag, true)) return nullptr;
  return {&flag, [](bool* held) { *held = false; }};
}

SourceDatabase::SourceDatabase(Server reached_by) : server(reached_by), log(1) {
  for (int rows = 0; rows < 30; ++rows) change_something(server.dice, log.front().result, false);
}

void SourceDatabase::commit_something(bool may_truncate) {
  Dice& dice = server.dice;
  end.ordinal += 1 + dice.below(3);
  // The log also moves for what is not captured.
  if (dice.one_in(10)) return;
  Commit commit;
  commit.header.position = end;
  commit.header.commit_time_us = server.scheduler.wall_time_us();
  commit.result = log.back().result;
  for (uint64_t steps = 1 + dice.below(dice.one_in(10) ? 30 : 3); steps > 0; --steps) {
    commit.steps.push_back(change_something(dice, commit.result, may_truncate));
  }
  log.push_back(std::move(commit));
}

std::vector<Commit>::const_iterator SourceDatabase::after(Position position) const {
  return std::ranges::upper_bound(log, position, {},
                                  [](const Commit& commit) { return commit.header.position; });
}

}  // namespace tandem::simulation
