#pragma once

#include <string>
#include <string_view>

namespace tandem::mysql {

// A document travels as the text that MySQL prints, with `sql_type_mark` before each value of an SQL type. A
// TIMESTAMP, which prints like a DATETIME, has two.

// Whether a value that prints so, and is no JSON string, can be made again in SQL.
bool can_be_marked(std::string_view printed);

// SQL that lists the values of SQL types in a column's document.
std::string sql_types_term(const std::string& column);
// `types` is what that has selected.
std::string with_type_marks(std::string_view json, std::string_view types);

// SQL for exactly this document.
void append_json_literal(std::string& out, std::string_view json);

}  // namespace tandem::mysql
