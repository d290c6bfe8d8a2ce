#include "engines/sqlite/catalog/portability.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/sql_tokens.h"
#include "base/text.h"
#include "engines/sqlite/catalog/catalog.h"
#include "engines/sqlite/catalog/index_text.h"

namespace tandem::sqlite {
namespace {

constexpr int64_t most_digits_in_double = 15;

// The declared type shows what a column is meant for, though SQLite enforces only its affinity.
PortableType type_of(const Column& column) {
  const std::string declared = ascii_lower(column.native_type);
  const auto has = [&](std::string_view part) { return declared.find(part) != std::string::npos; };
  PortableType type{.reach = PortableType::Reach::loose};
  if (has("decimal") || has("numeric")) {
    const auto sized = PortableType::standard(
        "numeric" + std::string(trim(declared.substr(std::min(declared.find('('), declared.size())))));
    type = {.logical = LogicalType::decimal,
            .reach = type.reach,
            .size = sized ? sized->size : 0,
            .scale = sized ? sized->scale : -1,
            .is_fixed = has("text")};
    return type;
  }
  const std::initializer_list<std::pair<std::string_view, LogicalType>> meanings = {
      {"int", LogicalType::integer},
      {"bool", LogicalType::boolean},
      {"timestamptz", LogicalType::timestamp_with_zone},
      {"datetime", LogicalType::timestamp},
      {"timestamp", LogicalType::timestamp},
      {"date", LogicalType::date},
      {"time", LogicalType::time},
      {"uuid_text", LogicalType::uuid},
      {"json", LogicalType::json},
      {"blob", LogicalType::bytes},
      {"real", LogicalType::real},
      {"floa", LogicalType::real},
      {"doub", LogicalType::real}};
  const auto* meaning = std::ranges::find_if(meanings, [&](const auto& known) { return has(known.first); });
  if (meaning != meanings.end()) type.logical = meaning->second;
  if (declared.empty()) type.logical = LogicalType::dynamic;
  type.reads_numbers =
      type.logical == LogicalType::text && !has("char") && !has("clob") && !has("text") && declared != "any";
  return type;
}

// Each name has an affinity that converts no value: DECIMAL_TEXT keeps digits that a double would lose.
std::string declared_name(const PortableType& type) {
  switch (type.logical) {
    case LogicalType::boolean: return "BOOLEAN";
    case LogicalType::integer: return "INTEGER";
    case LogicalType::real: return "REAL";
    case LogicalType::decimal: {
      const bool is_sized = type.size > 0 && type.scale >= 0;
      return fmt::format("DECIMAL{}{}", is_sized && type.size <= most_digits_in_double ? "" : "_TEXT",
                         is_sized ? fmt::format("({},{})", type.size, type.scale) : "");
    }
    case LogicalType::bytes: return "BLOB";
    case LogicalType::date: return "DATE";
    case LogicalType::time: return "TIME";
    case LogicalType::timestamp: return "DATETIME";
    case LogicalType::timestamp_with_zone: return "TIMESTAMPTZ";
    case LogicalType::uuid: return "UUID_TEXT";
    case LogicalType::json: return "JSON_TEXT";
    default: return "TEXT";
  }
}

// SQLite itself parses the statement, in a scratch database. A table that needs one of the application's
// collations or functions has been refused by the source's check.
std::vector<Definition> describe_table(const Definition& whole) {
  Database trial(":memory:", Database::Mode::create, {});
  trial.execute(whole.fact("sql"));
  const Table table =
      read_table(
          trial,
          trial.text("SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'sqlite_sequence'"))
          .value();
  std::vector<Definition> objects = {whole};
  const auto part_named = [&](const std::string& name, const std::string& id) {
    Definition part = whole;
    part.part = name;
    part.id += "/" + id;
    return part;
  };
  for (const size_t place : table.stored) {
    const Table::Column& column = table.columns[place];
    Definition part = part_named(column.name, std::to_string(place));
    part.facts["number"] = std::to_string(place);
    const bool is_rowid = table.rowid_column == place;
    const bool has_default = ascii_lower(column.default_value) != "null";
    std::ranges::move(
        portable_column(part, {type_of({.native_type = column.declared_type}), column.never_null || is_rowid,
                               has_default ? column.default_value : "", is_rowid}),
        std::back_inserter(objects));
    if (is_rowid) {
      objects.push_back(
          portable_index(part_named(whole.table.name + "_pkey", "key"), {column.name}, true, true));
    }
  }
  for (const Table::UniqueIndex& index : table.unique_indexes) {
    std::vector<std::string> columns;
    std::string places;
    for (const Table::Term& term : index.terms) {
      columns.push_back(table.columns[term.column.value()].name);
      places += fmt::format(" {}", *term.column);
    }
    const bool is_key = index.is_primary_key && &index == table.key_index();
    const std::string name =
        fmt::format("{}_{}", whole.table.name, is_key ? "pkey" : join(columns, "_") + "_key");
    objects.push_back(portable_index(part_named(name, "unique" + places), columns, true, is_key));
  }
  return objects;
}

std::vector<Definition> describe(const Definition& object) {
  if (!object.has_logged_rows) return {};
  if (object.kind == ObjectKind::table) return describe_table(object);
  if (object.kind != ObjectKind::index) return {};
  const IndexText text = read_index_text(object.fact("sql"), {});
  std::vector<std::string> columns;
  for (const std::string& term : text.terms) {
    const std::vector<SqlToken> tokens = tokenize_sql(term, SqlFlavour::sqlite);
    if (!text.predicate.empty() || (tokens.size() != 1 && !tokens.at(1).is("collate"))) return {};
    columns.push_back(tokens.front().unquoted());
  }
  return {portable_index(object, columns,
                         tokenize_sql(object.fact("sql"), SqlFlavour::sqlite).at(1).is("unique"), false)};
}

}  // namespace

const Portability& portability() {
  static const Portability sqlite{
      .default_schema = "main",
      .type_of = type_of,
      .declare =
          [](const PortableType& type, ColumnUse /*use*/) {
            return Column{.type = LogicalType::dynamic, .native_type = declared_name(type)};
          },
      .describe = describe,
      .default_of = [](const std::optional<Value>& value,
                       const Column& /*column*/) { return value ? literal_of(*value) : "CURRENT_TIMESTAMP"; },
      .numbering = "PRIMARY KEY AUTOINCREMENT",
      .numbered = Portability::Numbered::whole_key};
  return sqlite;
}

}  // namespace tandem::sqlite
