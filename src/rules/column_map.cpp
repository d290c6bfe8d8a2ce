#include "rules/column_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace tandem {
namespace {

// Rules pass these on as text, which the target may write differently.
bool is_opaque(const SqlType& type) {
  return type.logical == LogicalType::other || type.logical == LogicalType::time ||
         type.logical == LogicalType::interval || type.name == "jsonb";
}

bool is_large_enough_to_be_left_out(const Column& column) {
  const SqlType type = SqlType::of(column);
  return !type.is_instant() && type.logical != LogicalType::integer && type.logical != LogicalType::real &&
         type.logical != LogicalType::boolean && type.logical != LogicalType::uuid;
}

}  // namespace

Environment environment_of(const TablePlan& plan, const TableSchema& table,
                           std::optional<size_t> first_choice) {
  const auto find_column = [&plan, &table, first_choice](const std::string& name) {
    // The parser folds names to lower case.
    const auto has_had_name = [&](const Column& column) {
      return std::ranges::count(plan.names_of(column.name), ascii_lower(name), ascii_lower) > 0;
    };
    if (first_choice && std::ranges::count(plan.names_of(table.columns[*first_choice].name), name) > 0) {
      return *first_choice;
    }
    if (const auto column = table.find_column(name)) return *column;
    if (std::ranges::count_if(table.columns, has_had_name) == 1) {
      return static_cast<size_t>(std::ranges::find_if(table.columns, has_had_name) - table.columns.begin());
    }
    if (std::ranges::count(table.generated, name) > 0) {
      throw usage_error(fmt::format("\"{}\" of {} is generated, so the log does not carry it", name,
                                    table.name.to_string()),
                        "write the column's expression in its place");
    }
    return table.columns_named({name}, "the expression").front();
  };
  return {table, find_column, *plan.rules().context, plan.rules().site.source_database};
}

ColumnMap::ColumnMap(const TablePlan& plan, const TableSchema& table)
    : typing_(plan.rules().site.typing), schema_(table), places_(table.columns.size()) {
  schema_.columns.clear();
  schema_.generated.clear();
  try {
    std::vector<std::string> names;
    for (size_t column = 0; column < table.columns.size(); ++column) {
      const TablePlan::ColumnPlan fate = plan.mapping_of(names.emplace_back(table.columns[column].name));
      if (fate.name) add(plan, table, column, fate);
    }
    for (const Setting* setting : plan.additions(names)) {
      add(plan, table, std::nullopt, {setting->column, setting, plan.type_of(setting->column)});
    }
    for (const std::string& generated : table.generated) {
      if (const auto name = plan.mapping_of(generated).name; name && !schema_.find_column(*name)) {
        schema_.generated.push_back(*name);
      }
    }
    if (outputs_.empty()) {
      throw usage_error(fmt::format("no column of {} is left", table.name.to_string()), "exclude the table");
    }
    choose_key(plan, table);
  } catch (const Error& error) {
    throw at_place(plan.is_mapped() ? plan.maps().front()->written.place : "", error);
  }
  is_identity_ = is_identity_ && schema_ == table && shard_key_.empty();
  if (is_identity_) effect_.clear();
  if (!is_identity_) find_needs(table);
}

void ColumnMap::add(const TablePlan& plan, const TableSchema& table, std::optional<size_t> column,
                    const TablePlan::ColumnPlan& fate) {
  const std::string name = fate.name.value_or("");
  if (name.empty() || schema_.find_column(name)) {
    throw usage_error(fmt::format("two columns of {} would be named \"{}\"", table.name.to_string(), name),
                      "correct rename, or drop one");
  }
  if (column) places_[*column] = outputs_.size();
  Output& output = outputs_.emplace_back();
  put_strings(effect_,
              {column ? table.columns[*column].name : "", name, fate.type != nullptr ? fate.type->name : ""});
  if (fate.setting == nullptr && fate.type == nullptr) {
    output.inputs = {column.value_or(0)};
    schema_.columns.emplace_back(table.columns[column.value_or(0)]).name = name;
    return;
  }
  is_identity_ = false;
  const Setting setting = fate.setting != nullptr
                              ? *fate.setting
                              : Setting{name,
                                        {Syntax::Kind::column, table.columns[column.value_or(0)].name},
                                        plan.maps().front()->written.place};
  plan.encode(setting.value, effect_);
  SqlType of_literal = column ? SqlType::of(table.columns[*column]) : SqlType();
  if (fate.type != nullptr || of_literal.is_dynamic()) of_literal = {};
  const Expression& expression = output.expression.emplace(
      setting.value, setting.place, environment_of(plan, table, column), Expression::Role::value, of_literal);
  output.inputs = expression.columns();
  output.type = fate.type != nullptr ? *fate.type : expression.type();
  if (output.type.is_padded() && !output.type.size) output.type = {};
  if (fate.type != nullptr) output.wanted = output.type;
  output.is_about_change_context =
      depends_on_change_context(setting.value) || reads_image(setting.value, Syntax::Image::after);
  const bool is_as_it_was = expression.bare_column() && output.type.name == expression.type().name;
  output.is_comparable = !output.is_about_change_context &&
                         (!is_opaque(output.type) || is_as_it_was || typing_ == Typing::of_values);
  schema_.columns.push_back(output.type.column(name, typing_));
}

void ColumnMap::choose_key(const TablePlan& plan, const TableSchema& table) {
  std::vector<size_t>& key = schema_.key;
  key.clear();
  for (const size_t column : table.key) {
    if (places_[column]) key.push_back(*places_[column]);
  }
  const auto is_about_change_context = [&](size_t column) {
    return outputs_[column].is_about_change_context;
  };
  // Part of a key is no key.
  if (key.size() < table.key.size()) key.clear();
  std::vector<std::string> named = plan.first(&MapRule::key);
  for (std::string& name : named) {
    for (size_t column = 0; column < places_.size() && !schema_.find_column(name); ++column) {
      if (places_[column] && std::ranges::count(plan.names_of(table.columns[column].name), name) > 0) {
        name = schema_.columns[*places_[column]].name;
      }
    }
  }
  if (!named.empty()) key = schema_.columns_named(named, "key");
  for (const size_t column : schema_.columns_named(plan.first(&MapRule::merge_by), "merge_by")) {
    Arena arena;
    const std::optional<Value> value = constant_of(column, arena);
    if (!value || value->is_null()) {
      throw usage_error(fmt::format("merge_by names \"{}\", which is not the same for every row",
                                    schema_.columns[column].name),
                        "set it to a constant, source_database() or source_table()");
    }
    shard_key_.push_back({schema_.columns[column].name, value->form(), std::string(value->content())});
    if (!key.empty() && std::ranges::count(key, column) == 0) key.push_back(column);
  }
  if (std::ranges::any_of(key, is_about_change_context)) {
    throw usage_error(
        fmt::format("the key of {} would depend on when its rows were written", table.name.to_string()),
        "compute it from the row alone");
  }
  has_new_key_ = !named.empty() || !shard_key_.empty() ||
                 std::ranges::any_of(key, [&](size_t column) { return !source_of(column); });
  schema_.key_is_substitute = table.key_is_substitute && named.empty() && !key.empty();
  if (key.empty() && !table.key.empty()) schema_.before_image = BeforeImage::all;
  for (const size_t column : key) put_varint(effect_, column);
}

void ColumnMap::find_needs(const TableSchema& table) {
  for (size_t column = 0; column < outputs_.size(); ++column) {
    const Output& output = outputs_[column];
    const bool identifies = schema_.key.empty() || std::ranges::count(schema_.key, column) > 0;
    // The log leaves out a large value that an update has not changed. An output that combines it with
    // something else must then take it from the old row.
    const bool mixes = output.inputs.size() > 1 || output.is_about_change_context;
    for (const size_t input : output.inputs) {
      if (identifies || output.is_about_change_context ||
          (mixes && is_large_enough_to_be_left_out(table.columns[input]))) {
        needs_old_.insert(input);
      }
    }
  }
}

std::optional<size_t> ColumnMap::source_of(size_t column) const {
  const Output& output = outputs_[column];
  return output.expression ? std::nullopt : std::optional(*output.inputs.begin());
}

std::optional<Value> ColumnMap::constant_of(size_t column, Arena& arena) const {
  const Output& output = outputs_[column];
  if (!output.inputs.empty() || output.is_about_change_context) return std::nullopt;
  const TransactionHeader none;
  const Value value = compute(output, {arena, none});
  return Value(value.form(), arena.copy(value.content()));
}

Value ColumnMap::compute(const Output& output, const Scope& scope) const {
  const Expression& expression = output.expression.value();
  Datum datum = expression.evaluate(scope);
  if (output.wanted) {
    try {
      datum = convert(datum, *output.wanted, Conversion::exact, scope.arena);
    } catch (const Error& error) {
      throw Error(
          error.kind(),
          fmt::format("in column \"{}\", {}", schema_.columns[&output - outputs_.data()].name, error.what()),
          fmt::format("change its type at {}, or convert it with set", expression.place()));
    }
  }
  return datum.stored(output.type, typing_, scope.arena);
}

void ColumnMap::map(const Scope& scope, const Image& image, std::vector<Value>& values) const {
  values.resize(outputs_.size());
  const auto is_sent = [&](size_t input) { return image.sent[input].is_sent(); };
  for (size_t column = 0; column < outputs_.size(); ++column) {
    const Output& output = outputs_[column];
    Value& value = values[column] = Value();
    if (!output.expression) {
      value = image.sent[*output.inputs.begin()];
      continue;
    }
    const bool is_known = image.is_old
                              ? !output.is_about_change_context && std::ranges::all_of(output.inputs, is_sent)
                              : output.is_about_change_context || output.inputs.empty() ||
                                    std::ranges::any_of(output.inputs, is_sent);
    try {
      if (is_known) value = compute(output, scope);
    } catch (const Error&) {
      if (!image.forgives) throw;
    }
  }
}

}  // namespace tandem
