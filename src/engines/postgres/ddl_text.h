#pragma once

#include <string>
#include <vector>

#include "model/definition.h"

namespace tandem::postgres {

// The statements for single objects, from their definitions alone.

// What DROP, ALTER and COMMENT call it, as in `TABLE "public"."orders"`. Not for parts of tables.
std::string title_of(const Definition& object, const TableName& name);
inline std::string title_of(const Definition& object) { return title_of(object, object.name); }
// Name, type, collation and generation.
std::string column_text(const Definition& column);
// With a leading space. Empty if it has none.
std::string options_text(const Definition& relation);
std::string sequence_options(const Definition& sequence);
std::string_view generation_of(const Definition& sequence);

// The beginnings of statements.
std::string alter_table(const Definition& part);
std::string alter_column(const Definition& part, std::string_view only = "");
std::string identity_column(const Definition& sequence);

// Rows that the apply writes must not fire it, so it is never ENABLE ALWAYS or REPLICA.
std::string trigger_state(const Definition& trigger);

// Not for tables and columns, which depend on their neighbours.
std::string create_statement(const Definition& object);
std::string drop_statement(const Definition& object);
// From `from`, the name of a part or else of the whole, to the same of `to`.
std::string rename_statement(const Definition& object, const TableName& whole, const std::string& from,
                             const std::string& to);
// All but names, annotations, and a column's type. Empty if nothing else has changed.
std::string change_statements(const Definition& before, const Definition& after);
// Owner, grants and comment, each by itself. `before` is null for a new object.
std::vector<std::string> annotation_statements(const Definition* before, const Definition& after);

}  // namespace tandem::postgres
