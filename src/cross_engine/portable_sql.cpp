#include "cross_engine/portable_sql.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "rules/expression/fit.h"

namespace tandem {
namespace {

using Kind = ObjectKind;

}  // namespace

std::string quote_name(std::string_view name) { return enquote(name, '"'); }

std::vector<std::string> columns_of_index(const Definition& index) {
  std::vector<std::string> columns;
  for (const auto& [place, name] : index.facts_under("column.")) columns.push_back(name);
  return columns;
}

const Definition* PortableParts::find(Kind kind, const std::string& part) const {
  const auto found = std::ranges::find_if(
      objects, [&](const Definition& object) { return object.kind == kind && object.part == part; });
  return found == objects.end() ? nullptr : &*found;
}

int64_t PortableParts::key_parts(const std::string& column) const {
  int64_t most = 0;
  for (const Definition& index : objects) {
    const std::vector<std::string> columns =
        index.has("unique") ? columns_of_index(index) : std::vector<std::string>();
    if (std::ranges::count(columns, column) > 0) most = std::max<int64_t>(most, std::ssize(columns));
  }
  return most;
}

Column PortableSql::declare(const Definition& column, ColumnUse use) const {
  Column declared = to_.declare(PortableType::decode(column.fact("type")), use);
  declared.name = column.part;
  return declared;
}

std::string PortableSql::constant(const std::string& text, const Column& column) const {
  const PortableType type = to_.type_of(column);
  Arena arena;
  const auto value = fit({Value::Form::text, text}, {.logical = type.logical}, type, arena);
  return value ? to_.default_of(value, column) : "";
}

std::string PortableSql::default_of(const Definition* default_value, const Column& column) const {
  if (default_value == nullptr) return {};
  if (default_value->has("value")) return constant(default_value->fact("value"), column);
  const PortableType type = to_.type_of(column);
  return type.is_instant() && type.logical != LogicalType::date ? to_.default_of(std::nullopt, column) : "";
}

bool PortableSql::can_number(const std::string& column, const Column& declared,
                             const std::vector<std::string>& key) const {
  if (to_.type_of(declared).logical != LogicalType::integer) return false;
  if (to_.numbered == Portability::Numbered::any) return true;
  return !key.empty() && key.front() == column &&
         (key.size() == 1 || to_.numbered == Portability::Numbered::first_of_key);
}

std::string PortableSql::create_table(const TableName& table, const PortableParts& parts,
                                      const std::vector<Definition>& unique, TableSchema& made) const {
  std::vector<const Definition*> columns;
  std::vector<PortableType> types;
  std::vector<std::string> key;
  for (const Definition& object : parts.objects) {
    if (object.kind == Kind::column) {
      types.push_back(PortableType::decode(columns.emplace_back(&object)->fact("type")));
    }
    if (object.has("primary")) key = columns_of_index(object);
  }
  std::ranges::stable_sort(columns, {}, [](const Definition* column) {
    return parse_integer<uint32_t>(column->fact("number")).value_or(UINT32_MAX);
  });
  const auto is_made = [&](const std::string& name) { return parts.find(Kind::column, name) != nullptr; };
  if (!std::ranges::all_of(key, is_made)) key.clear();

  std::vector<std::string> items;
  bool declares_key = false;
  for (const Definition* object : columns) {
    const Column& column = made.columns.emplace_back(
        declare(*object, {parts.key_parts(object->part), may_exceed_row_size(types)}));
    const bool never_null =
        parts.find(Kind::not_null, column.name) != nullptr || std::ranges::count(key, column.name) > 0;
    std::string& item = items.emplace_back(
        fmt::format("{} {}{}", quote_name(column.name), column.native_type, never_null ? " NOT NULL" : ""));
    if (never_null && parts.find(Kind::sequence, column.name) != nullptr &&
        can_number(column.name, column, key)) {
      item += fmt::format(" {}", to_.numbering);
      declares_key = to_.numbered == Portability::Numbered::whole_key;
    } else if (const std::string value = default_of(parts.find(Kind::default_value, column.name), column);
               !value.empty()) {
      item += " DEFAULT " + value;
    }
  }
  if (!key.empty() && !declares_key) {
    items.push_back(fmt::format("PRIMARY KEY ({})", join(key, ", ", quote_name)));
  }
  for (const Definition& index : unique) {
    if (std::ranges::all_of(columns_of_index(index), is_made)) {
      items.push_back(fmt::format("UNIQUE ({})", join(columns_of_index(index), ", ", quote_name)));
    }
  }
  const std::string schema = crossing_.name_of(table).schema;
  return fmt::format("{}CREATE TABLE {} (\n  {}\n){}",
                     schema == to_.default_schema
                         ? ""
                         : fmt::format("CREATE SCHEMA IF NOT EXISTS {};\n", quote_name(schema)),
                     crossing_.sql_name_of(table), join(items, ",\n  "), to_.table_options);
}

std::string PortableSql::index_name(const Definition& index) const {
  constexpr size_t longest_name = 63;
  const std::string name = crossing_.name_of({index.table.schema, index.part}).name;
  if (name.size() <= longest_name) return quote_name(name);
  return quote_name(fmt::format("{}_{:08x}", cut_between_characters(name, longest_name - 9),
                                static_cast<uint32_t>(checksum(name))));
}

std::string PortableSql::create_index(const TableName& table, const Definition& index,
                                      const TableSchema& on_target) const {
  const std::vector<std::string> columns = columns_of_index(index);
  const auto term = [&](const std::string& name) {
    const Column& column = on_target.columns[find_like_column(on_target, name).value()];
    const bool is_long = to_.owns_indexes && to_.type_of(column).most_bytes > 0;
    return quote_name(column.name) +
           (is_long ? fmt::format("({})", std::min<size_t>(191, 760 / columns.size())) : "");
  };
  const std::string_view kind = index.has("unique") ? "UNIQUE INDEX" : "INDEX";
  if (to_.owns_indexes) {
    return fmt::format("ALTER TABLE {} ADD {} {} ({})", crossing_.sql_name_of(table), kind, index_name(index),
                       join(columns, ", ", term));
  }
  return fmt::format("CREATE {} {} ON {} ({})", kind, index_name(index), crossing_.sql_name_of(table),
                     join(columns, ", ", term));
}

// A key may be a constraint from CREATE TABLE, or a plain unique index if it was added later. Both are tried.
std::string PortableSql::drop_index(const TableName& table, const Definition& index) const {
  if (to_.owns_indexes) {
    return fmt::format("ALTER TABLE {} DROP INDEX {}", crossing_.sql_name_of(table), index_name(index));
  }
  if (!to_.has_schemas) return "DROP INDEX IF EXISTS " + index_name(index);
  return fmt::format("ALTER TABLE {0} DROP CONSTRAINT IF EXISTS {1};\nDROP INDEX IF EXISTS {2}.{1}",
                     crossing_.sql_name_of(table), index_name(index),
                     quote_name(crossing_.name_of(table).schema));
}

}  // namespace tandem
