#include "memory/databases.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tandem::memory {

void Table::rename_column(const std::string& from, const std::string& to) {
  for (auto& [key, cells] : rows) {
    if (auto cell = cells.extract(from)) cells[to] = std::move(cell.mapped());
  }
  std::ranges::replace(columns, from, to);
}

void Table::drop_column(const std::string& column) {
  for (auto& [key, cells] : rows) cells.erase(column);
  std::erase(columns, column);
}

TableSchema schema_of(const std::string& name, const Table& table) {
  TableSchema schema{table.id, {"public", name}, {{"id", LogicalType::integer, "integer"}}, {0}};
  for (const std::string& column : table.columns)
    schema.columns.push_back({column, LogicalType::text, "text"});
  return schema;
}

const Table& table_for(const Tables& tables, const TableSchema& wanted) {
  const auto missing = [](const std::string& what) {
    return Error(ErrorKind::needs_operator, "there is no " + what, {}, ErrorDetail::missing);
  };
  const auto found = tables.find(wanted.name.name);
  if (found == tables.end()) throw missing("table " + wanted.name.name);
  for (const Column& column : wanted.columns) {
    if (column.name != "id" && std::ranges::count(found->second.columns, column.name) == 0) {
      throw missing("column " + column.name);
    }
  }
  return found->second;
}

OwnedRow row_of(const TableSchema& table, int64_t key, const Cells& cells) {
  OwnedRow row;
  row.add({Value::Form::integer, std::to_string(key)});
  for (size_t column = 1; column < table.columns.size(); ++column) {
    const auto cell = cells.find(table.columns[column].name);
    row.add(cell == cells.end() ? Value::null() : Value(Value::Form::text, cell->second));
  }
  return row;
}

int64_t key_of(const Value* row) { return parse_integer<int64_t>(row->content()).value(); }

Server::Travel Server::connect(const std::stop_token& stop) {
  return [stop] { throw_if_stopped(stop); };
}

Claim try_to_claim(bool& flag) {
  if (std::exchange(flag, true)) return nullptr;
  return {&flag, [](bool* held) { *held = false; }};
}

SourceDatabase::SourceDatabase(Server& reached_by, const Tables& at_first)
    : server(reached_by), log{{.result = at_first}}, open_{.result = at_first} {}

void SourceDatabase::insert(const std::string& table, int64_t key, const Cells& cells) {
  open_.steps.push_back({Operation::insert, logged_schema(table), {}, put_row(table, key, cells)});
}

void SourceDatabase::update(const std::string& table, int64_t key, const Cells& cells) {
  move(table, key, key, cells);
  if (!with_old_rows.contains(table)) open_.steps.back().before = {};
}

void SourceDatabase::move(const std::string& table, int64_t key, int64_t new_key, const Cells& cells) {
  open_.steps.push_back(
      {Operation::update, logged_schema(table), take_row(table, key), put_row(table, new_key, cells)});
}

void SourceDatabase::erase(const std::string& table, int64_t key) {
  open_.steps.push_back({Operation::erase, logged_schema(table), take_row(table, key)});
}

void SourceDatabase::truncate(const std::string& table) {
  open_.result.at(table).rows.clear();
  open_.steps.push_back({Operation::truncate, logged_schema(table)});
}

void SourceDatabase::create_table(const std::string& table) {
  open_.result.emplace(table, Table{.id = open_.result.size() + 1});
  Definition created = define(table);
  created.facts[logged_whole_fact] = "yes";
  log_alteration({.after = created});
}

void SourceDatabase::alter_column(const std::string& table, const std::string& from, const std::string& to) {
  Table& altered = open_.result.at(table);
  if (from.empty()) {
    altered.columns.push_back(to);
  } else if (to.empty()) {
    altered.drop_column(from);
  } else {
    altered.rename_column(from, to);
  }
  const auto known = column_ids_.extract({table, from});
  const std::string id = known ? known.mapped() : "column " + std::to_string(schema_version);
  if (!to.empty()) column_ids_[{table, to}] = id;
  const auto column = [&](const std::string& name) {
    Definition part = define(table);
    std::tie(part.kind, part.id, part.part) = std::tuple(ObjectKind::column, id, name);
    return name.empty() ? std::nullopt : std::optional(part);
  };
  log_alteration({column(from), column(to)});
}

void SourceDatabase::commit(int64_t time_us) {
  ++end.ordinal;
  open_.header.position = end;
  open_.header.source_id = end.ordinal;
  open_.header.commit_time_us = time_us;
  log.push_back({std::exchange(open_.header, {}), std::exchange(open_.steps, {}), open_.result});
}

std::vector<Commit>::const_iterator SourceDatabase::after(Position position) const {
  return std::ranges::upper_bound(log, position, {},
                                  [](const Commit& commit) { return commit.header.position; });
}

// Stages know a schema by its address, so it is shared for as long as it holds.
const SharedSchema& SourceDatabase::logged_schema(const std::string& table) {
  TableSchema now = schema_of(table, open_.result.at(table));
  if (with_old_rows.contains(table)) now.before_image = BeforeImage::all;
  SharedSchema& shared = schemas_[table];
  if (!shared || *shared != now) shared = std::make_shared<const TableSchema>(std::move(now));
  return shared;
}

OwnedRow SourceDatabase::take_row(const std::string& table, int64_t key) {
  const auto old = open_.result.at(table).rows.extract(key);
  TANDEM_ASSERT(!old.empty());
  OwnedRow row = row_of(*logged_schema(table), key, old.mapped());
  if (with_old_rows.contains(table)) return row;
  for (size_t column = 1; column < row.view().size(); ++column) row.set(column, Value());
  return row;
}

OwnedRow SourceDatabase::put_row(const std::string& table, int64_t key, const Cells& cells) {
  open_.result.at(table).rows[key] = cells;
  return row_of(*logged_schema(table), key, cells);
}

Definition SourceDatabase::define(const std::string& table) const {
  const TableName name{"public", table};
  return {.id = "table " + table,
          .name = name,
          .table = name,
          .aliases = plain_aliases(name),
          .table_id = open_.result.at(table).id,
          .has_logged_rows = true};
}

void SourceDatabase::log_alteration(const Alteration& alteration) {
  const Note note(SchemaChange{{alteration}});
  open_.steps.push_back({Operation::ddl, *note.change().schema, {}, OwnedRow(note.change().after)});
  open_.header.has_ddl = true;
  ++schema_version;
}

}  // namespace tandem::memory
