#include "engines/postgres/apply/target_check.h"

#include <algorithm>
#include <set>
#include <utility>

#include "engines/postgres/apply/target_table.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/own_schema.h"

namespace tandem::postgres {
namespace {

void check_schema_privilege(Connection& connection, const std::string& schema, const std::string& privilege,
                            Diagnostics& diagnostics) {
  const Result lacking =
      connection.query("SELECT FROM pg_namespace WHERE nspname = $1 AND NOT has_schema_privilege(oid, $2)",
                       {schema, privilege});
  if (lacking.rows() == 0) return;
  const std::string user = identifier(connection.user());
  diagnostics.problem(fmt::format("{} lacks {} on schema {} of the target", user, privilege, schema),
                      fmt::format("GRANT {} ON SCHEMA {} TO {};", privilege, identifier(schema), user));
}

// `filtered` lists the tables still to be created in which row security would hide rows.
void check_table_privileges(Connection& connection, const std::vector<int64_t>& oids,
                            std::vector<std::string> filtered, Diagnostics& diagnostics) {
  const Result tables = connection.query(R"(
    SELECT t::regclass::text, (SELECT bool_and(has_table_privilege(t, privilege))
                               FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege),
           row_security_active(t), EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t AND tgenabled = 'R')
    FROM unnest($1::oid[]) t ORDER BY 1)",
                                         {oid_array(oids, std::identity())});
  std::vector<std::string> unwritable;
  std::vector<std::string> firing;
  for (int row = 0; row < tables.rows(); ++row) {
    if (!tables.flag(row, 1)) unwritable.push_back(tables.text(row, 0));
    if (tables.flag(row, 2)) filtered.push_back(tables.text(row, 0));
    if (tables.flag(row, 3)) firing.push_back(tables.text(row, 0));
  }
  const std::string user = identifier(connection.user());
  if (!unwritable.empty()) {
    diagnostics.problem(fmt::format("{} may not write {} on the target", user, name_some(unwritable)),
                        fmt::format("GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON {} TO {};",
                                    join(unwritable, ", "), user));
  }
  if (!filtered.empty()) {
    diagnostics.problem(fmt::format("row security on the target would hide rows of {}", name_some(filtered)),
                        fmt::format("ALTER ROLE {} BYPASSRLS;", user));
  }
  if (!firing.empty()) {
    diagnostics.notice(
        fmt::format("the ENABLE REPLICA triggers of {} on the target fire for each batch's net changes",
                    name_some(firing)));
  }
}

}  // namespace

void check_target(Pipeline& pipeline, const std::vector<SourceTable>& tables, bool is_replica,
                  Diagnostics& diagnostics) {
  const auto session = pipeline.ask(statement(R"(
    SELECT current_setting('transaction_read_only')::bool, rolsuper OR rolbypassrls
    FROM pg_roles WHERE rolname = current_user)"));
  const std::map<TableName, int64_t> present = tables_in(*pipeline.answer(statement(table_list_query)));
  Connection& connection = pipeline.sync();
  if (session->flag(0, 0)) {
    diagnostics.problem("the target is read-only", "point the URL at a primary that takes writes");
  }
  check_own_schema(connection, diagnostics);
  if (!present.contains({"tandem", "progress"})) {
    diagnostics.will_install("the schema tandem, with tables that record how far the target has come");
  }

  std::set<std::pair<std::string, std::string>> schema_privileges;
  std::vector<int64_t> existing;
  std::vector<std::string> filtered;
  const bool bypasses_row_security = session->flag(0, 1);
  bool needs_replica_role = false;
  for (const SourceTable& table : tables) {
    const TableName& name = table.schema.name;
    schema_privileges.emplace(name.schema, "USAGE");
    if (const auto found = present.find(name); found != present.end()) {
      existing.push_back(found->second);
      continue;
    }
    schema_privileges.emplace(name.schema, "CREATE");
    if (table.forces_row_security && !bypasses_row_security) filtered.push_back(name.to_string());
    if (table.has_side_effects && !is_replica && !std::exchange(needs_replica_role, true)) {
      diagnostics.record(side_effects_error(connection, name));
    }
  }
  for (const auto& [schema, privilege] : schema_privileges) {
    check_schema_privilege(connection, schema, privilege, diagnostics);
  }
  check_table_privileges(connection, existing, std::move(filtered), diagnostics);
}

void check_needs(Connection& connection, const SchemaNeeds& needs, Diagnostics& diagnostics) {
  const auto those_where = [&](std::string_view prefix, const std::string& condition) {
    std::vector<std::string> names = needs_of(needs, prefix);
    std::erase_if(names, [&](const std::string& name) {
      return !connection.query("SELECT " + condition, {name}).flag();
    });
    return names;
  };
  const auto for_each = [](const std::vector<std::string>& names, std::string_view statement) {
    return join(names, " ", [&](const std::string& name) {
      return fmt::format(fmt::runtime(statement), identifier(name));
    });
  };
  const std::string is_missing = "NOT EXISTS (SELECT FROM pg_roles WHERE rolname = $1)";
  const std::string user = identifier(connection.user());
  const std::vector<std::string> owners = those_where(owner_need, is_missing);
  if (!owners.empty()) {
    diagnostics.harm(
        fmt::format("the target has no role {}, so its objects stay Tandem's", name_some(owners)),
        for_each(owners, "CREATE ROLE {};"));
  }
  std::vector<std::string> others = those_where("", is_missing);
  std::erase_if(others, [&](const std::string& role) { return std::ranges::count(owners, role) > 0; });
  if (!others.empty()) {
    diagnostics.left_out(
        fmt::format("the target has no role {}, so what it may do is left out", name_some(others)),
        for_each(others, "CREATE ROLE {};"));
  }
  if (const auto foreign = those_where(owner_need,
                                       "NOT coalesce(pg_has_role(to_regrole(quote_ident($1)), 'USAGE'), "
                                       "current_setting('is_superuser')::bool)");
      !foreign.empty()) {
    diagnostics.harm(
        fmt::format("{} is no member of {} on the target, so it cannot give objects to their owners", user,
                    name_some(foreign)),
        fmt::format("GRANT {} TO {};",
                    join(foreign, ", ", [](const std::string& role) { return identifier(role); }), user));
  }
  if (const auto shut_out =
          those_where(public_owner_need, R"(EXISTS (SELECT FROM pg_namespace WHERE nspname = 'public'
        AND NOT has_schema_privilege(oid, 'CREATE WITH GRANT OPTION')
        AND NOT has_schema_privilege(coalesce((SELECT rolname FROM pg_roles WHERE rolname = $1), 'public'), oid, 'CREATE')) AND $1 <> current_user)");
      !shut_out.empty()) {
    diagnostics.harm(
        fmt::format("{} cannot give {} objects in the target's schema public", user, name_some(shut_out)),
        fmt::format("GRANT CREATE ON SCHEMA public TO {} WITH GRANT OPTION;", user));
  }
  if (const auto absent =
          those_where(extension_need, "NOT EXISTS (SELECT FROM pg_available_extensions WHERE name = $1)");
      !absent.empty()) {
    diagnostics.harm(fmt::format("the target's server lacks the extension {}", name_some(absent)),
                     "install its package on the target's host");
  }
  const auto untrusted = those_where(extension_need, R"(EXISTS (
    SELECT FROM pg_available_extensions e JOIN pg_available_extension_versions v ON (v.name, version) = (e.name, default_version)
    WHERE e.name = $1 AND installed_version IS NULL AND superuser AND NOT trusted AND current_setting('is_superuser') = 'off'))");
  if (!untrusted.empty()) {
    diagnostics.harm(
        fmt::format("only a superuser can create the extension {} on the target", name_some(untrusted)),
        for_each(untrusted, "CREATE EXTENSION IF NOT EXISTS {} CASCADE;"));
  }
}

}  // namespace tandem::postgres
