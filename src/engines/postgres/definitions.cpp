#include "engines/postgres/definitions.h"

#include <fmt/format.h>

#include "base/text.h"
#include "engines/postgres/catalog.h"

namespace tandem::postgres {
namespace {

std::string is_users(std::string_view catalog, std::string_view oid) {
  return fmt::format(
      "{} AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = '{}'::regclass AND objid = {} AND deptype = "
      "'e')",
      is_user_schema, catalog, oid);
}

// Empty for anything but a table.
std::string table_facts(std::string_view oid) {
  return fmt::format(R"(coalesce((
    SELECT jsonb_build_object('table_schema', tn.nspname, 'table', t.relname, 'table_id', t.oid,
                              'has_logged_rows', nullif(t.relkind = 'r' AND t.relpersistence = 'p', false))
      || coalesce((SELECT jsonb_object_agg(key, value)
                   FROM pg_partition_ancestors(t.oid) WITH ORDINALITY a(id, depth) JOIN pg_class p ON p.oid = a.id
                   JOIN pg_namespace pn ON pn.oid = p.relnamespace,
                   LATERAL (VALUES ('ancestor_schema.' || depth, pn.nspname), ('ancestor.' || depth, p.relname)) v(key, value)
                   WHERE a.id <> t.oid), '{{}}')
    FROM pg_class t JOIN pg_namespace tn ON tn.oid = t.relnamespace WHERE t.oid = {} AND t.relkind IN ('r', 'p')), '{{}}'))",
                     oid);
}

// Name, owner, comment and grants. `n` is its schema.
std::string heading(std::string_view catalog, std::string_view row, std::string_view prefix,
                    std::string_view acl_kind) {
  return fmt::format(
      R"(jsonb_build_object('schema', n.nspname, 'schema_id', n.oid, 'name', {1}.{2}name, 'acl', {1}.{2}acl::text,
      'owner', pg_get_userbyid({1}.{2}owner), 'comment', obj_description({1}.oid, '{0}'))
    || coalesce((SELECT jsonb_object_agg(key, rights) FROM (
         SELECT 'grant.' || CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS key,
                string_agg(DISTINCT privilege_type, ', ') AS rights
         FROM aclexplode(coalesce({1}.{2}acl, acldefault('{3}', {1}.{2}owner))) WHERE grantee <> {1}.{2}owner
         GROUP BY grantee) grants), '{{}}'))",
      catalog, row, prefix, acl_kind);
}

// The text of an index or a constraint changes when something that it names is renamed, so only a new oid
// means a new one. Types are told apart by `type_id` for the same reason.
constexpr std::string_view relations = R"(
  SELECT 'r' || oid, oid, oid, head || whole || jsonb_build_object('kind', 'table', 'unlogged', nullif(relpersistence = 'u', false),
    'partition_by', CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END, 'is_partition', nullif(relispartition, false),
    'row_security', nullif(relrowsecurity, false), 'forces_row_security', nullif(relforcerowsecurity, false)) || options
  FROM relation WHERE relkind IN ('r', 'p')
  UNION ALL
  SELECT 'r' || oid, oid, oid, head || options || jsonb_build_object('kind', 'view', 'query', pg_get_viewdef(oid),
    'materialized', nullif(relkind = 'm', false))
    || coalesce((SELECT jsonb_object_agg('column.' || attnum, attname) FROM pg_attribute WHERE attrelid = oid AND attnum > 0), '{{}}')
  FROM relation WHERE relkind IN ('v', 'm')
  UNION ALL
  SELECT 'r' || r.oid, r.oid, r.oid, head || {owner_facts} || jsonb_build_object('kind', 'sequence', 'type', seqtypid::regtype::text,
    'start', seqstart, 'step', seqincrement, 'lowest', seqmin, 'highest', seqmax, 'cache', seqcache, 'cycles', nullif(seqcycle, false),
    'column', a.attname, 'column_id', d.refobjid || '.' || d.refobjsubid, 'identity', CASE d.deptype WHEN 'i' THEN a.attidentity::text END)
  FROM relation r JOIN pg_sequence ON seqrelid = r.oid
  LEFT JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass AND d.deptype IN ('a', 'i')
  LEFT JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid)";

// A partitioned table has no rows to take a new column's first value, but its partitions do.
constexpr std::string_view columns = R"(
  SELECT id, object, r.oid, whole || jsonb_build_object('part', a.attname, 'number', a.attnum) || facts
  FROM relation r JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped
  JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_attrdef d ON d.adrelid = r.oid AND d.adnum = a.attnum,
  LATERAL (
    SELECT format('c%s.%s', r.oid, a.attnum), r.oid, jsonb_build_object('kind', 'column', 'type', format_type(a.atttypid, a.atttypmod),
      'type_id', concat_ws(' ', a.atttypid, a.atttypmod, a.attcollation), 'inherited', nullif(a.attinhcount > 0, false),
      'base', CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) END,
      'local', nullif(a.attislocal, false), 'comment', col_description(r.oid, a.attnum),
      'collation', CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text END,
      'generated', nullif(a.attgenerated::text, ''), 'expression_id', CASE WHEN a.attgenerated <> '' THEN d.oid END,
      'expression', CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, r.oid) END,
      'first_value', CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END)
    UNION ALL SELECT format('d%s.%s', r.oid, a.attnum), d.oid,
      jsonb_build_object('kind', 'default', 'expression', pg_get_expr(d.adbin, r.oid)) WHERE d.oid IS NOT NULL AND a.attgenerated = ''
    UNION ALL SELECT format('n%s.%s', r.oid, a.attnum), r.oid, '{{"kind": "not null"}}' WHERE a.attnotnull) parts(id, object, facts)
  WHERE relkind IN ('r', 'p'))";

constexpr std::string_view other_parts = R"(
  SELECT format('h%s.%s', r.oid, p.oid), r.oid, r.oid, whole || jsonb_build_object('kind', 'parent', 'number', inhseqno,
    'parent_schema', n.nspname, 'parent', p.relname, 'bound', pg_get_expr(r.relpartbound, r.oid))
  FROM relation r JOIN pg_inherits ON inhrelid = r.oid JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace n ON n.oid = p.relnamespace
  UNION ALL
  SELECT 'k' || k.oid, k.oid, r.oid, whole || jsonb_build_object('kind', 'constraint', 'part', conname, 'type', contype::text,
    'definition', pg_get_constraintdef(k.oid), 'valid', nullif(convalidated, false), 'inherited', nullif(NOT conislocal OR conparentid <> 0, false),
    'timing', CASE WHEN condeferred THEN 'DEFERRABLE INITIALLY DEFERRED' WHEN condeferrable THEN 'DEFERRABLE' ELSE 'NOT DEFERRABLE' END)
  FROM relation r JOIN pg_constraint k ON conrelid = r.oid AND contype IN ('c', 'f', 'p', 'u', 'x')
  WHERE NOT EXISTS (SELECT FROM pg_constraint above WHERE above.oid = k.conparentid AND above.conrelid = r.oid)
  UNION ALL
  SELECT 'i' || x.oid, x.oid, r.oid, whole || jsonb_build_object('kind', 'index', 'part', x.relname, 'unique', nullif(indisunique, false),
    'inherited', nullif(x.relispartition, false), 'definition', substr(pg_get_indexdef(x.oid), 1 + length(format('CREATE %sINDEX %I ON %s%s ',
       CASE WHEN indisunique THEN 'UNIQUE ' END, x.relname, CASE x.relkind WHEN 'I' THEN 'ONLY ' END, r.oid::regclass))))
  FROM relation r JOIN pg_index ON indrelid = r.oid AND indisvalid JOIN pg_class x ON x.oid = indexrelid
  WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = r.oid AND conindid = x.oid AND contype IN ('p', 'u', 'x'))
  UNION ALL
  SELECT 'g' || g.oid, g.oid, r.oid, whole || jsonb_build_object('kind', 'trigger', 'part', tgname, 'definition', pg_get_triggerdef(g.oid),
    'enabled', nullif(tgenabled IN ('O', 'A'), false), 'inherited', nullif(tgparentid <> 0, false))
  FROM relation r JOIN pg_trigger g ON tgrelid = r.oid AND NOT tgisinternal AND tgname !~ '^_tandem_'
  UNION ALL
  SELECT 'o' || o.oid, o.oid, r.oid, whole || jsonb_build_object('kind', 'policy', 'part', polname, 'definition', concat(
    CASE WHEN NOT polpermissive THEN 'AS RESTRICTIVE ' END, 'FOR ',
    CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END, ' TO ',
    (SELECT string_agg(CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END, ', ') FROM unnest(polroles) role),
    ' USING (' || pg_get_expr(polqual, r.oid) || ')', ' WITH CHECK (' || pg_get_expr(polwithcheck, r.oid) || ')'))
  FROM relation r JOIN pg_policy o ON polrelid = r.oid)";

constexpr std::string_view other_owners = R"(
  SELECT 's' || n.oid, n.oid, n.oid, ({schema_heading}) - 'schema' || '{{"kind": "schema"}}' FROM pg_namespace n
  WHERE n.oid = ANY ({owners}) AND {is_users_schema}
  UNION ALL
  SELECT 'e' || e.oid, e.oid, e.oid, jsonb_build_object('kind', 'extension', 'name', extname, 'home', n.nspname, 'home_id', n.oid, 'version', extversion)
  FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace WHERE e.oid = ANY ({owners})
  UNION ALL
  SELECT 'f' || f.oid, f.oid, f.oid, {function_heading} || jsonb_build_object('kind', 'function', 'definition', pg_get_functiondef(f.oid),
    'arguments', oidvectortypes(proargtypes), 'runs_as_owner', nullif(prosecdef, false))
  FROM pg_proc f JOIN pg_namespace n ON n.oid = pronamespace WHERE f.oid = ANY ({owners}) AND prokind IN ('f', 'p') AND {is_users_function}
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = f.oid AND deptype = 'i')
  UNION ALL
  SELECT 't' || t.oid, t.oid, t.oid, {type_heading} || jsonb_build_object('kind', 'type', 'form', typtype::text,
    'order', (SELECT string_agg(oid::text, ' ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
    'base', CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod)
      || coalesce(' COLLATE ' || nullif(typcollation, (SELECT typcollation FROM pg_type WHERE oid = t.typbasetype))::regcollation::text, '') END,
    'default', pg_get_expr(typdefaultbin, 0), 'not_null', nullif(typnotnull, false))
    || coalesce((SELECT jsonb_object_agg(key, value) FROM (
         SELECT 'label.' || oid, enumlabel::text FROM pg_enum WHERE enumtypid = t.oid
         UNION ALL SELECT 'check.' || conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'
         UNION ALL SELECT v.key || lpad(attnum::text, 4, '0'), v.value FROM pg_attribute,
           LATERAL (VALUES ('column.', attname::text), ('type.', format_type(atttypid, atttypmod))) v(key, value)
           WHERE attrelid = typrelid AND NOT attisdropped) facts(key, value)), '{{}}')
  FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = ANY ({owners}) AND {is_users_type}
    AND (typtype IN ('e', 'd') OR (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c'))";

std::string take(std::map<std::string, std::string>& facts, const std::string& key) {
  const auto fact = facts.extract(key);
  return fact ? std::move(fact.mapped()) : std::string();
}

std::string read_quoted(std::string_view& text) {
  std::string word;
  while (text.starts_with('\'')) {
    const size_t end = text.find('\'', 1);
    if (end == std::string_view::npos) {
      ByteReader(text, "a definition in PostgreSQL's log").fail("a quote is not closed");
    }
    word += text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (text.starts_with('\'')) word += '\'';
  }
  if (text.starts_with(' ')) text.remove_prefix(1);
  return word;
}

}  // namespace

std::string definitions_query(std::string_view owners) {
  const std::string form = fmt::format(R"(
    WITH relation AS MATERIALIZED (
      SELECT c.oid, relkind, relpersistence, relispartition, relpartbound, relrowsecurity, relforcerowsecurity, {{relation_heading}} AS head,
             jsonb_build_object('schema', n.nspname, 'name', relname) || {{table_facts}} AS whole,
             coalesce((SELECT jsonb_object_agg('option.' || option_name, option_value) FROM pg_options_to_table(reloptions)), '{{{{}}}}') AS options
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE c.oid = ANY ({{owners}}) AND relkind IN ('r', 'p', 'v', 'm', 'S') AND {{is_users_relation}})
    SELECT id, object, owner, jsonb_strip_nulls(body || jsonb_build_object('id', id)) AS body
    FROM ({} UNION ALL {} UNION ALL {} UNION ALL {}) found(id, object, owner, body))",
                                       relations, columns, other_parts, other_owners);
  return fmt::format(fmt::runtime(form), fmt::arg("owners", owners),
                     fmt::arg("table_facts", table_facts("c.oid")),
                     fmt::arg("owner_facts", table_facts("d.refobjid")),
                     fmt::arg("relation_heading", heading("pg_class", "c", "rel", "r")),
                     fmt::arg("schema_heading", heading("pg_namespace", "n", "nsp", "n")),
                     fmt::arg("function_heading", heading("pg_proc", "f", "pro", "f")),
                     fmt::arg("type_heading", heading("pg_type", "t", "typ", "T")),
                     fmt::arg("is_users_relation", is_users("pg_class", "c.oid")),
                     fmt::arg("is_users_schema", is_users("pg_namespace", "n.oid")),
                     fmt::arg("is_users_function", is_users("pg_proc", "f.oid")),
                     fmt::arg("is_users_type", is_users("pg_type", "t.oid")));
}

std::string all_owners() {
  return R"(ARRAY(SELECT oid FROM pg_namespace UNION ALL SELECT oid FROM pg_extension WHERE oid >= 16384
    UNION ALL SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'S') AND relpersistence <> 't'
    UNION ALL SELECT oid FROM pg_proc WHERE oid >= 16384 UNION ALL SELECT oid FROM pg_type WHERE oid >= 16384 AND typtype <> 'b'))";
}

std::string as_text(char letter, std::string_view body) {
  return fmt::format(
      R"((SELECT '{}' || string_agg(format('''%s'' ''%s'' ', replace(key, '''', ''''''), replace(value, '''', '''''')), '')
                         FROM jsonb_each_text({})))",
      letter, body);
}

std::vector<Passage> read_passages(std::string_view text) {
  std::vector<Passage> passages;
  while (!text.empty()) {
    Passage& passage = passages.emplace_back(Passage{text.front()});
    text.remove_prefix(1);
    while (text.starts_with('\'')) {
      const std::string key = read_quoted(text);
      passage.facts[key] = read_quoted(text);
    }
  }
  return passages;
}

Definition Passage::definition() const {
  std::map<std::string, std::string> rest = facts;
  const auto kind = parse_object_kind(take(rest, "kind"));
  if (!kind) ByteReader({}, "a definition in PostgreSQL's log").fail("its kind is unknown");
  Definition definition{.kind = *kind,
                        .id = take(rest, "id"),
                        .name = {take(rest, "schema"), take(rest, "name")},
                        .part = take(rest, "part"),
                        .table = {take(rest, "table_schema"), take(rest, "table")},
                        .table_id = parse_integer<uint64_t>(take(rest, "table_id")).value_or(0),
                        .has_logged_rows = !take(rest, "has_logged_rows").empty()};
  TableName name = definition.table;
  for (int depth = 2; !name.name.empty(); ++depth) {
    add_alias(definition.aliases, name);
    name = {take(rest, fmt::format("ancestor_schema.{}", depth)),
            take(rest, fmt::format("ancestor.{}", depth))};
  }
  rest.erase("acl");
  definition.facts = std::move(rest);
  return definition;
}

std::vector<Definition> read_definitions(Connection& connection, std::string_view owners) {
  const Result found = connection.execute(
      fmt::format("SELECT {} FROM ({}) found", as_text('>', "body"), definitions_query(owners)));
  std::vector<Definition> definitions;
  definitions.reserve(found.rows());
  for (int row = 0; row < found.rows(); ++row) {
    definitions.push_back(read_passages(found.view(row, 0)).at(0).definition());
  }
  return definitions;
}

}  // namespace tandem::postgres
