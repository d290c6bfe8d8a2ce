#pragma once

#include <string>
#include <string_view>

#include "base/text.h"
#include "model/table_schema.h"

namespace tandem::postgres {

// Writes a commit record, which also flushes every earlier asynchronous commit.
constexpr const char* empty_commit = "SELECT pg_logical_emit_message(true, 'tandem', '')";
// How COPY's binary format begins.
constexpr std::string_view copy_signature("PGCOPY\n\377\r\n\0", 11);

inline std::string identifier(std::string_view name) { return enquote(name, '"'); }

inline std::string identifier(const TableName& table) {
  return identifier(table.schema) + "." + identifier(table.name);
}

// Every connection has standard_conforming_strings on, so a backslash is nothing special.
inline std::string literal(std::string_view text) { return enquote(text, '\''); }

inline std::string column_list(const TableSchema& table) {
  return join(table.columns, ", ", [](const Column& column) { return identifier(column.name); });
}

// The text of an oid[] parameter.
template <typename Items, typename Oid>
std::string oid_array(const Items& items, Oid oid_of) {
  return "{" + join(items, ",", [&](const auto& item) { return std::to_string(oid_of(item)); }) + "}";
}

}  // namespace tandem::postgres
