#include "rules/expression/sql_type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace tandem {
namespace {

struct Known {
  std::string_view spelling;
  LogicalType logical;
  // A modifier goes between `name` and `suffix`: "timestamp(3) with time zone".
  std::string_view name;
  std::string_view suffix = {};
  int64_t most_size = -1;
};

// The widest of each kind comes first.
constexpr std::array<Known, 21> known_types = {{
    {"bool", LogicalType::boolean, "boolean"},
    {"int8", LogicalType::integer, "bigint"},
    {"int4", LogicalType::integer, "integer"},
    {"int2", LogicalType::integer, "smallint"},
    {"float8", LogicalType::real, "double precision"},
    {"double", LogicalType::real, "double precision"},
    {"float4", LogicalType::real, "real"},
    {"numeric", LogicalType::decimal, "numeric", "", 1000},
    {"text", LogicalType::text, "text"},
    {"varchar", LogicalType::text, "character varying", "", 10'485'760},
    {"bpchar", LogicalType::text, "character", "", 10'485'760},
    {"bytea", LogicalType::bytes, "bytea"},
    {"blob", LogicalType::bytes, "bytea"},
    {"date", LogicalType::date, "date"},
    {"time", LogicalType::time, "time", " without time zone"},
    {"timestamp", LogicalType::timestamp, "timestamp", " without time zone", 6},
    {"timestamptz", LogicalType::timestamp_with_zone, "timestamp", " with time zone", 6},
    {"interval", LogicalType::interval, "interval"},
    {"uuid", LogicalType::uuid, "uuid"},
    {"jsonb", LogicalType::json, "jsonb"},
    {"json", LogicalType::json, "json"},
}};

std::string name_part(const std::string& part) {
  const bool is_plain =
      part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos && part[0] > '9';
  return is_plain ? part : enquote(part, '"');
}

std::string modifier_text(const std::vector<int64_t>& modifiers) {
  return modifiers.empty() ? "" : fmt::format("({})", fmt::join(modifiers, ","));
}

// The declared type whose SQLite affinity leaves such values unchanged.
std::string declared_for_values(LogicalType logical) {
  switch (logical) {
    case LogicalType::dynamic: return "";
    case LogicalType::boolean:
    case LogicalType::integer: return "INTEGER";
    case LogicalType::real: return "REAL";
    case LogicalType::decimal: return "NUMERIC";
    case LogicalType::bytes: return "BLOB";
    default: return "TEXT";
  }
}

}  // namespace

SqlType SqlType::plain(LogicalType logical) {
  const auto* known = std::ranges::find(known_types, logical, &Known::logical);
  return {logical, known == known_types.end() ? "" : fmt::format("{}{}", known->name, known->suffix)};
}

SqlType SqlType::of(const Column& column) { return {column.type, column.native_type}; }

SqlType SqlType::named(const std::vector<std::string>& name, const std::vector<int64_t>& modifiers,
                       bool is_array) {
  const bool is_built_in = name.size() == 1 || name.front() == "pg_catalog";
  const auto* known =
      is_built_in ? std::ranges::find(known_types, name.back(), &Known::spelling) : known_types.end();
  SqlType type{LogicalType::other, join(name, ".", name_part) + modifier_text(modifiers)};
  if (known != known_types.end()) {
    const bool is_decimal = known->logical == LogicalType::decimal;
    std::vector<int64_t> sizes = modifiers;
    if (is_decimal && sizes.size() == 1) sizes.push_back(0);
    const int64_t least = known->most_size == 6 ? 0 : 1;
    if (!sizes.empty() &&
        (sizes.size() > (is_decimal ? 2 : 1) || sizes.front() < least || sizes.front() > known->most_size ||
         sizes.back() < 0 || sizes.back() > known->most_size)) {
      throw usage_error(
          fmt::format("{}{} is not a type that rules know", known->name, modifier_text(modifiers)));
    }
    type = {known->logical, fmt::format("{}{}{}", known->name, modifier_text(sizes), known->suffix)};
    if (!sizes.empty()) type.size = sizes.front();
    if (sizes.size() == 2) type.scale = sizes.back();
  }
  return is_array ? SqlType{LogicalType::other, type.name + "[]"} : type;
}

bool SqlType::is_instant() const {
  return logical == LogicalType::date || logical == LogicalType::timestamp ||
         logical == LogicalType::timestamp_with_zone;
}

Column SqlType::column(std::string column_name, Typing typing) const {
  const bool is_of_values = typing == Typing::of_values;
  return {.name = std::move(column_name),
          .type = is_of_values ? LogicalType::dynamic : logical,
          .native_type = is_of_values ? declared_for_values(logical) : name,
          .is_computed = true};
}

}  // namespace tandem
