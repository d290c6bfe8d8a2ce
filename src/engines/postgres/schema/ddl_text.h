#pragma once

#include <string>
#include <vector>

#include "connector/schema_editor.h"
#include "model/definition.h"

namespace tandem::postgres {

// The statements for single objects, from their definitions alone.

// From this version on, NOT NULL is a constraint with a name.
constexpr int names_not_null = 180000;

// What DROP, ALTER and COMMENT call it, as in `TABLE "public"."orders"`.
std::string title_of(const Definition& object, const TableName& name);
inline std::string title_of(const Definition& object) { return title_of(object, object.name); }
// Of an index, or of the constraint that it backs.
std::string index_title(const Definition& part);
std::string parent_of(const Definition& link);
// Name, type, collation and generation.
std::string column_text(const Definition& column);
// These have a leading space, and are empty if there is nothing to say.
std::string storage_text(const Definition& relation);
std::string foreign_options_text(const Definition& before, const Definition& after);
std::string option_name(const std::string& key);
std::string not_null_text(const Definition& not_null);
std::string sequence_options(const Definition& sequence);
std::string_view generation_of(const Definition& sequence);

// The beginnings of statements.
std::string alter_opening(const Definition& object);
std::string alter_table(const Definition& part, std::string_view only = "");
std::string alter_column(const Definition& part, std::string_view only = "");
std::string identity_column(const Definition& sequence);

// Rows that the apply writes must not fire it, so it is never ENABLE ALWAYS or REPLICA.
std::string firing_state(const Definition& trigger);

// Not for tables and columns, which depend on their neighbours.
std::string create_statement(const Definition& object, int target_version);
std::string drop_statement(const Definition& object, std::string_view only = "");
// From `from`, the name of a part or else of the whole, to the same of `to`.
std::string rename_statement(const Definition& object, const TableName& whole, const std::string& from,
                             const std::string& to);
// All but names, annotations, and a column's type. Empty if nothing else has changed.
std::string change_statements(const Definition& before, const Definition& after, int target_version);
// For the facts `set.KEY` and `unset.KEY`.
std::vector<DdlStep> steps_to_set(const Definition& before, const Definition& after);

}  // namespace tandem::postgres
