#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engines/postgres/client/connection.h"
#include "model/schema_change.h"

namespace tandem::postgres {

// Of the policies that a PolicyGuard adds to a target.
constexpr std::string_view guard_policy_prefix = "_tandem_guard_";

// A definition is a flat jsonb object. Its *owner* is not a role, but the top-level object that it describes
// or is part of: a column's owner is its table, and a function is its own owner.

// The catalogs of the less common kinds of owner.
constexpr std::array<std::string_view, 18> rare_catalogs = {"pg_extension",
                                                            "pg_collation",
                                                            "pg_operator",
                                                            "pg_opfamily",
                                                            "pg_opclass",
                                                            "pg_cast",
                                                            "pg_transform",
                                                            "pg_default_acl",
                                                            "pg_conversion",
                                                            "pg_language",
                                                            "pg_am",
                                                            "pg_event_trigger",
                                                            "pg_ts_parser",
                                                            "pg_ts_template",
                                                            "pg_ts_dict",
                                                            "pg_ts_config",
                                                            "pg_foreign_data_wrapper",
                                                            "pg_foreign_server"};

// Wraps one of definition_sql.h's queries, so that each body has its id and no NULL.
std::string with_whole_bodies(std::string_view query);
// An SQL array of every owner.
std::string all_owners();
// SQL that serializes the jsonb `body` for the log: `letter`, then quoted keys and values, as in >'kind'
// 'table'.
std::string as_text(char letter, std::string_view body);

// One letter of as_text()'s format, with its keys and values.
struct NoteEntry {
  char letter = 0;
  std::map<std::string, std::string> facts;

  Definition definition() const& { return NoteEntry(*this).definition(); }
  Definition definition() &&;
};
std::vector<NoteEntry> read_note_entries(std::string_view text);

std::vector<Definition> read_definitions(Connection& connection, std::string_view owners);

}  // namespace tandem::postgres
