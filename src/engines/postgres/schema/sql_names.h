#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/sql_tokens.h"
#include "model/table_schema.h"

namespace tandem::postgres {

// A token of a definition that names a table or a column.
struct SqlName {
  enum class Role {
    column,
    // With its schema in the two tokens before it.
    table,
    // Like `table`, in a subquery that gives it no alias.
    unaliased_table,
    // The definition's own table, before one of its columns.
    qualifier,
    // All of a table's columns at once, as in f(t.*).
    whole_row,
    // A column whose table only the server could tell, as in JOIN ... USING.
    unresolved_column,
  };

  size_t token = 0;
  Role role = Role::column;
  TableName table;
};

// Whether the token could be a name. The server prints keywords in capitals, and quotes any name with
// capitals.
bool may_be_name(const SqlToken& token);

// `sql` belongs to the table `own`, and `opening` makes a statement of it. Nothing if it cannot be parsed.
std::optional<std::vector<SqlName>> find_names(std::string_view opening, const std::string& sql,
                                               const TableName& own);

}  // namespace tandem::postgres
