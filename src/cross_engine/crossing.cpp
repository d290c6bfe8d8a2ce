#include "cross_engine/crossing.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "model/change.h"
#include "rules/expression/fit.h"

namespace tandem {

TableName Crossing::name_of(const TableName& table) const {
  if (table.schema == to.default_schema || table.schema == "tandem") return table;
  if (table.schema == from.default_schema) return {std::string(to.default_schema), table.name};
  return to.has_schemas ? table : TableName{std::string(to.default_schema), table.schema + "_" + table.name};
}

std::string Crossing::sql_name_of(const TableName& table) const {
  const TableName name = name_of(table);
  return (to.has_schemas ? enquote(name.schema, '"') + "." : "") + enquote(name.name, '"');
}

// A shard key does not record its source types, so the target's column says how to read each value. That
// leaves one thing unknown: whether spaces at the end are padding, which the rows have lost.
ShardKey Crossing::shard_key_for(ShardKey shard_key, const TableSchema& table) const {
  Arena arena;
  for (ShardValue& part : shard_key) {
    const auto column = find_like_column(table, part.column);
    if (!column) continue;
    const PortableType type = to.type_of(table.columns[*column]);
    const auto value = fit(part.value(), {.logical = type.logical}, type, arena);
    if (!value || (part.form == Value::Form::text && part.content.ends_with(' '))) {
      throw usage_error(
          fmt::format("the rows of {} cannot be told apart by {} = {} on another engine",
                      table.name.to_string(), part.column, part.value().describe()),
          "give that merge_by column a value of the target column's type, with no space at its end");
    }
    part = {table.columns[*column].name, value->form(), std::string(value->content())};
  }
  return shard_key;
}

std::optional<size_t> find_like_column(const TableSchema& table, const std::string& name) {
  if (const auto exact = table.find_column(name)) return exact;
  const auto found = std::ranges::find(table.columns, ascii_lower(name),
                                       [](const Column& column) { return ascii_lower(column.name); });
  return found == table.columns.end() ? std::nullopt : std::optional<size_t>(found - table.columns.begin());
}

bool may_exceed_row_size(const std::vector<PortableType>& types) {
  constexpr int64_t most_letters = 12'000;
  int64_t letters = 0;
  for (const PortableType& type : types) {
    letters += type.logical == LogicalType::text ? std::min<int64_t>(type.size, 255) : 0;
  }
  return letters > most_letters;
}

TableSchema Crossing::schema_for(const TableSchema& table, const std::optional<TableSchema>& existing) const {
  TableSchema twin = table;
  twin.name = name_of(table.name);
  twin.generated.clear();
  std::vector<PortableType> types;
  for (const Column& column : table.columns) types.push_back(from.type_of(column));
  for (size_t place = 0; place < types.size(); ++place) {
    Column& column = twin.columns[place];
    if (const auto found = existing ? find_like_column(*existing, column.name) : std::nullopt) {
      column = existing->columns[*found];
      continue;
    }
    const bool in_key = std::ranges::count(table.key, place) > 0;
    column = to.declare(types[place], {in_key ? std::ssize(table.key) : 0, may_exceed_row_size(types)});
    column.name = table.columns[place].name;
  }
  return twin;
}

RowFitter::RowFitter(const Crossing& crossing, TableSchema source, const TableSchema& target)
    : source_(std::move(source)) {
  for (size_t column = 0; column < source_.columns.size(); ++column) {
    from_.push_back(crossing.from.type_of(source_.columns[column]));
    to_.push_back(crossing.to.type_of(target.columns[column]));
    target_types_.push_back(target.columns[column].native_type);
  }
}

std::optional<Value> RowFitter::try_to_fit(size_t column, const Value& value) {
  return fit(value, from_[column], to_[column], arena_);
}

const Value* RowFitter::fit_row(const Value* row, const std::vector<char>* needed) {
  if (row == nullptr) return nullptr;
  auto* values = static_cast<Value*>(arena_.allocate(from_.size() * sizeof(Value), alignof(Value)));
  for (size_t column = 0; column < from_.size(); ++column) {
    const std::optional<Value> fitted = try_to_fit(column, row[column]);
    if (!fitted && (needed == nullptr || (*needed)[column] != 0)) throw misfit(column, row);
    std::construct_at(values + column, fitted.value_or(Value()));
  }
  return values;
}

Value RowFitter::fit_back(size_t column, const Value& value) {
  return value.form() == Value::Form::digest ? value
                                             : fit(value, to_[column], from_[column], arena_).value_or(value);
}

bool RowFitter::are_equal(size_t column, const Value& a, const Value& b) const {
  std::array<std::string, 2> storage;
  return comparable(a, from_[column], to_[column], storage[0]) ==
         comparable(b, from_[column], to_[column], storage[1]);
}

Error RowFitter::misfit(size_t column, const Value* row) const {
  const std::string& name = source_.columns[column].name;
  const std::string& type = target_types_[column];
  return {
      ErrorKind::rejected,
      fmt::format("column \"{}\" of {} is {} on the target, which cannot hold {} exactly, in the row with {} "
                  "(see set and types in a map)",
                  name, source_.name.to_string(), type.substr(0, type.find(" collate")),
                  row[column].describe(), describe_row(source_, {row, from_.size()}, source_.key)),
      fmt::format(
          R"(in the table's map, give such values another with set = {{ {0} = "CASE ... END" }}, or the column another type with types = {{ {0} = "..." }})",
          name)};
}

}  // namespace tandem
