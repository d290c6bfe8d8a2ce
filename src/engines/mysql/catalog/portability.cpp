#include "engines/mysql/catalog/portability.h"

#include <fmt/format.h>

#include <algorithm>

#include "engines/mysql/catalog/definitions.h"

namespace tandem::mysql {
namespace {

std::vector<Definition> describe(const Definition& object) {
  if (object.kind == ObjectKind::table) return {object};
  if (object.kind == ObjectKind::column) {
    const Table::Column column = column_in(object);
    if (column.is_generated) return {};
    const std::string default_value =
        column.default_value.find('\\') == std::string::npos ? column.default_value : "(unknown)";
    return portable_column(object,
                           {column.type.portable(), column.never_null, default_value, column.is_numbered});
  }
  if (object.kind != ObjectKind::index) return {};
  const Table::Part index = part_in(object);
  if (index.kind == Table::Part::Kind::special_index || std::ranges::count(index.columns, "") > 0) return {};
  // In other engines, an index's name must be unique in the whole schema.
  const bool is_key = index.kind == Table::Part::Kind::primary_key;
  Definition named = object;
  named.part = fmt::format("{}_{}", object.table.name, is_key ? "pkey" : index.name);
  return {portable_index(named, index.columns, index.is_unique(), is_key)};
}

// A TEXT, BLOB or JSON column takes a default only as an expression, in parentheses.
std::string default_of(const std::optional<Value>& value, const Column& column) {
  const Type type = Type::of(column);
  if (!value) return fmt::format("CURRENT_TIMESTAMP({})", type.size);
  std::string text =
      value->form() == Value::Form::bytes ? binary_literal(value->content()) : literal(value->content());
  if (type.kind <= Type::Kind::real) text = value->content();
  return type.portable().most_bytes > 0 || type.kind == Type::Kind::json ? "(" + text + ")" : text;
}

}  // namespace

const Portability& portability() {
  static const Portability mysql{.default_schema = "public",
                                 .type_of = [](const Column& column) { return Type::of(column).portable(); },
                                 .declare = declare,
                                 .describe = describe,
                                 .default_of = default_of,
                                 .numbering = "AUTO_INCREMENT",
                                 .numbered = Portability::Numbered::first_of_key,
                                 .table_options = " ENGINE = InnoDB",
                                 .owns_indexes = true};
  return mysql;
}

}  // namespace tandem::mysql
