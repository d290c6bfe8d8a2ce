#include "engines/postgres/catalog/owner_code.h"

#include <fmt/format.h>

#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

// A condition on `p`, a row of pg_proc: the function may run SQL. That includes volatile and *_to_xml
// built-ins, since some of them take a query or change the session.
constexpr std::string_view is_code = R"((p.provolatile = 'v' OR p.proname ~ '_to_xml' OR p.oid >= 16384
  AND p.prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))))";

// Finds the code that a statement may run, and the role and search path for it. $1 and $2 name the object, $3
// is the statement, and $4 asks for a row even if there is no code.
//
// A staging table belongs to Tandem, so its only code is that of its domains. The path begins with the
// object's own schema, as with one schema per tenant. It ends with the schemas that the owner must trust
// anyway.
constexpr std::string_view code_query = R"(
  WITH RECURSIVE object AS (
    SELECT c.oid, relowner AS owner FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2
    UNION ALL SELECT 0, typowner FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE nspname = $1 AND typname = $2 AND typtype = 'd'),
  family(id) AS (SELECT oid FROM object UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = id),
  types(id) AS (
    SELECT atttypid FROM family JOIN pg_attribute ON attrelid = id AND atttypid >= 16384
    UNION SELECT within FROM types JOIN pg_type t ON t.oid = id, LATERAL (
      VALUES (typbasetype), (typelem) UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid
      UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) parts(within) WHERE within >= 16384),
  trees(tree, computes) AS (
    SELECT conbin::text, false FROM family JOIN pg_constraint ON conrelid = id UNION ALL SELECT conbin::text, false FROM types JOIN pg_constraint ON contypid = id
    UNION ALL SELECT concat(indexprs, indpred), false FROM family JOIN pg_index ON indrelid = id
    UNION ALL SELECT adbin::text, true FROM family JOIN pg_attrdef ON adrelid = id JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) AND attgenerated <> ''
    UNION ALL SELECT partexprs::text, false FROM pg_partitioned_table WHERE partrelid = ANY (ARRAY(TABLE family UNION SELECT pg_partition_ancestors(oid) FROM object))),
  code AS (
    SELECT pronamespace, proowner, computes FROM trees, regexp_matches(tree, 'funcid (\d+)', 'g') called JOIN pg_proc p ON p.oid = called[1]::oid AND {0}
    UNION SELECT pronamespace, proowner, false FROM pg_proc p
      WHERE proname = ANY (ARRAY(SELECT replace(btrim(called[1], '"'), '""', '"')::name FROM regexp_matches($3, '(\w+|"(?:[^"]|"")+")\(', 'g') called)) AND {0})
  SELECT runner::regrole, runner, pg_has_role(runner, 'MEMBER'), (SELECT bool_or(computes) FROM code),
    (SELECT bool_and(pg_has_role(proowner, current_user, 'MEMBER')) FROM code),
    EXISTS (SELECT FROM pg_class c JOIN pg_roles r ON r.oid = runner WHERE c.oid = object.oid AND (
      relrowsecurity AND relforcerowsecurity AND NOT rolbypassrls AND NOT rolsuper OR NOT has_schema_privilege(runner, relnamespace, 'USAGE')
      OR EXISTS (SELECT FROM unnest('{{SELECT,INSERT,UPDATE,DELETE}}'::text[]) needed WHERE NOT has_table_privilege(runner, c.oid, needed)))),
    concat_ws(', ', quote_ident($1), (SELECT string_agg(DISTINCT pronamespace::regnamespace::text, ', ') FROM code WHERE pronamespace <> 11),
      (SELECT nullif(reset_val, '') FROM pg_settings WHERE name = 'search_path'), 'public', (SELECT string_agg(quote_ident(nspname), ', ') FROM (
        SELECT nspname FROM pg_namespace n WHERE nspname !~ '^(pg_|information_schema$|tandem$)'
          AND (pg_has_role(nspowner, coalesce(owner, runner), 'MEMBER') OR nspowner IN (SELECT proowner FROM code)) ORDER BY n.oid LIMIT 50) trusted), 'pg_temp')
  FROM (SELECT oid AS me FROM pg_roles WHERE rolname = current_user) self LEFT JOIN object ON true,
    LATERAL (SELECT CASE $1 WHEN 'tandem' THEN (SELECT min(proowner) FROM code WHERE NOT pg_has_role(proowner, me, 'MEMBER')) ELSE owner END) a(author),
    LATERAL (SELECT CASE WHEN NOT pg_has_role(author, me, 'MEMBER') THEN author ELSE me END) r(runner)
  WHERE $4 OR EXISTS (SELECT FROM code) OR $3 ~ 'OPERATOR\(' OR $3 ~ '(TYPE |::|ADD \S+ )[\w"]+\.' AND EXISTS (SELECT FROM pg_constraint WHERE contypid >= 16384 AND {1}))";

enum class Need { role, path, path_even_without_code };

// If Tandem cannot act as the owner, it may still run code whose authors all have Tandem's rights anyway.
std::optional<OwnerCode> ask_for_code(Connection& connection, const TableName& object,
                                      const std::string& statements, Need need) {
  static const std::string query = fmt::format(fmt::runtime(code_query), is_code, calls_code("conbin"));
  const Result found = connection.query(
      query, {object.schema, object.name, statements, need == Need::path_even_without_code ? "t" : "f"});
  if (found.rows() == 0) return std::nullopt;
  OwnerCode code{found.text(0, 0), found.number(0, 1), found.text(0, 6), found.flag(0, 5), found.flag(0, 3)};
  if (found.flag(0, 2) || need != Need::role) return code;
  if (found.flag(0, 4)) return OwnerCode{"CURRENT_USER", 0, code.search_path, false, code.computes_columns};
  const std::string user = identifier(connection.user());
  throw operator_error(fmt::format("writing to {} runs functions in its checks, indexes or columns, which "
                                   "must not get the rights of {}",
                                   object.to_string(), user),
                       fmt::format("GRANT {} TO {};", code.role, user));
}

std::string runner_of(const OwnerCode& code) { return fmt::format("pg_temp._tandem_run_{}", code.role_id); }

// SQL that creates the SECURITY DEFINER function, if it is missing (as after a rollback) or has been altered.
std::string providing_runner(const OwnerCode& code) {
  constexpr std::string_view body = R"(DECLARE written int8; BEGIN
    PERFORM pg_catalog.set_config('search_path', $1, true); EXECUTE $2 USING $3; GET DIAGNOSTICS written = ROW_COUNT; RETURN written; END)";
  return "DO " + literal(fmt::format(R"(BEGIN
    IF EXISTS (SELECT FROM pg_proc WHERE oid = to_regprocedure('{0}(text, text, text[])') AND prosecdef AND prosrc = {1} AND proowner = coalesce(nullif({3}, 0), proowner))
      THEN RETURN; END IF;
    DROP FUNCTION IF EXISTS {0}(text, text, text[]);
    CREATE FUNCTION {0}(text, text, text[]) RETURNS int8 LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS {1};
    REVOKE ALL ON FUNCTION {0}(text, text, text[]) FROM PUBLIC; ALTER FUNCTION {0}(text, text, text[]) OWNER TO {2};
  END)",
                                     runner_of(code), literal(body), code.role, code.role_id));
}

// Resets the path: the owner's code may have set another, or made a temporary table that hides a catalog.
constexpr const char* own_search_path = "SET search_path = pg_catalog, pg_temp";

}  // namespace

std::string calls_code(std::string_view tree) {
  return fmt::format(
      R"(EXISTS (SELECT FROM regexp_matches({}::text, 'funcid (\d+)', 'g') called JOIN pg_proc p ON p.oid = called[1]::oid AND {}))",
      tree, is_code);
}

std::string reads_tables(std::string_view tree) {
  return fmt::format(R"(EXISTS (WITH RECURSIVE bodies(body) AS (
    SELECT concat(prosrc, pg_get_function_sqlbody(p.oid)) FROM regexp_matches({0}::text, 'funcid (\d+)', 'g') called JOIN pg_proc p ON p.oid = called[1]::oid AND {1}
    UNION SELECT concat(prosrc, pg_get_function_sqlbody(p.oid)) FROM bodies JOIN pg_proc p ON p.oid >= 16384 AND strpos(lower(body), lower(proname)) > 0 AND {1})
    SELECT FROM bodies WHERE body ~* '\m(from|table|execute)\M'))",
                     tree, is_code);
}

std::optional<OwnerCode> find_owner_code(Connection& connection, const TableName& table) {
  return ask_for_code(connection, table, "", Need::role);
}

Statement as_owner(const OwnerCode& code, Statement write, const std::vector<std::string>& values) {
  write.text = fmt::format("SELECT FROM generate_series(1, {}({}, {}, ARRAY[{}]::text[]))", runner_of(code),
                           literal(code.search_path), literal(write.text), join(values, ", "));
  write.prepared = false;
  return write;
}

void enqueue_as_owner(Pipeline& pipeline, const OwnerCode& code, const std::string& scanned,
                      const Statement& write, std::function<void(const Result&)> inspect) {
  const auto run = [&](std::string text) { pipeline.enqueue({.text = std::move(text), .prepared = false}); };
  run(providing_runner(code));
  if (code.needs_view) {
    run(fmt::format("CREATE VIEW {} AS SELECT *, ctid, tableoid FROM {}", owners_view, scanned));
    run(fmt::format("GRANT ALL ON {} TO {}", owners_view, code.role));
  }
  pipeline.enqueue(write, std::move(inspect));
  run(own_search_path);
  if (code.needs_view) run(fmt::format("DROP VIEW {}", owners_view));
}

// Only ALTER and INSERT need the role: the server itself builds indexes, analyzes and refreshes as the owner.
std::string with_code_of(Connection& connection, const TableName& object, const std::string& statements) {
  const bool is_refresh = statements.find("REFRESH MATERIALIZED VIEW ") != std::string::npos;
  const bool is_as_owner = (statements.starts_with("ALTER ") || statements.starts_with("INSERT ")) &&
                           !is_refresh && statements.find(" EXCLUDE USING ") == std::string::npos;
  const std::optional<OwnerCode> code =
      ask_for_code(connection, object, statements,
                   is_refresh ? Need::path_even_without_code : (is_as_owner ? Need::role : Need::path));
  if (!code) return statements;
  if (is_as_owner) {
    return fmt::format("{}; SELECT {}({}, {}, NULL); {}", providing_runner(*code), runner_of(*code),
                       literal(code->search_path), literal(statements), own_search_path);
  }
  return fmt::format(
      "SET LOCAL row_security = on; SELECT set_config('search_path', {}, true); {}\n; {}; SET LOCAL "
      "row_security = off",
      literal(code->search_path), statements, own_search_path);
}

Statement under_path(const std::string& search_path, const std::string& statement) {
  return {.text = "DO " + literal(fmt::format(
                              "BEGIN PERFORM set_config('search_path', {}, true); EXECUTE {}; {}; END",
                              literal(search_path), literal(statement), own_search_path)),
          .prepared = false};
}

Statement preparing_indexes(const std::string& search_path, const TableName& table) {
  return under_path(search_path, fmt::format("SELECT FROM {} LIMIT 0", identifier(table)));
}

void prepare_indexes(Connection& connection, const TableName& table) {
  const std::optional<OwnerCode> code = ask_for_code(connection, table, "", Need::path);
  if (code) connection.execute(preparing_indexes(code->search_path, table).text);
}

}  // namespace tandem::postgres
