#include "engines/postgres/catalog/definition_sql.h"

#include <fmt/format.h>

#include "engines/postgres/catalog/catalog.h"

namespace tandem::postgres {

std::string is_not_in_extension(std::string_view catalog, std::string_view oid) {
  return fmt::format(
      "NOT EXISTS (SELECT FROM pg_depend WHERE classid = '{}'::regclass AND objid = {} AND deptype = 'e' "
      "OFFSET 0)",
      catalog, oid);
}

std::string is_users(std::string_view catalog, std::string_view oid) {
  return fmt::format("{} AND {}", is_user_schema, is_not_in_extension(catalog, oid));
}

std::string comment_on(std::string_view catalog, std::string_view oid, std::string_view column) {
  return fmt::format(
      "(SELECT description FROM pg_description WHERE objoid = {} AND classoid = '{}'::regclass AND objsubid "
      "= {})",
      oid, catalog, column);
}

std::string facts_from(std::string_view query) {
  return fmt::format("coalesce((SELECT jsonb_object_agg(key, value) FROM ({}) facts(key, value)), '{{}}')",
                     query);
}

std::string annotation_facts(std::string_view catalog, std::string_view oid) {
  return fmt::format(
      "jsonb_build_object('comment', {}) || {}", comment_on(catalog, oid),
      facts_from(fmt::format("SELECT 'security_label.' || provider, label FROM pg_seclabel "
                             "WHERE objoid = {} AND classoid = '{}'::regclass AND objsubid = 0",
                             oid, catalog)));
}

std::string grantee_of(std::string_view owner) {
  return fmt::format(R"(concat(CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END, ' GRANTED BY ' || nullif(grantor, {})::regrole::text))",
                     owner);
}

// aclexplode() refuses an empty array.
std::string grant_facts(std::string_view owner, std::string_view acl, std::string_view initial) {
  return facts_from(fmt::format(R"(
    SELECT 'grant.' || {3}, string_agg(privilege_type, ', ' ORDER BY privilege_type COLLATE "C")
    FROM aclexplode(nullif(coalesce({1}, {2}), '{{}}'))
    WHERE (grantee, grantor) <> ({0}, {0}) OR NOT {2} @> makeaclitem(grantee, grantor, privilege_type, is_grantable) GROUP BY 1
    UNION ALL SELECT 'owner_lacks', string_agg(privilege_type, ', ') FROM aclexplode(nullif({2}, '{{}}'))
    WHERE grantee = {0} AND NOT {1} @> makeaclitem(grantee, grantor, privilege_type, false))",
                                owner, acl, initial, grantee_of(owner)));
}

std::string heading(std::string_view catalog, std::string_view row, std::string_view prefix,
                    std::string_view acl_kind) {
  const std::string column = fmt::format("{}.{}", row, prefix);
  std::string facts = fmt::format(
      "jsonb_build_object('schema', n.nspname, 'schema_id', n.oid, 'name', {0}name, 'owner', "
      "pg_get_userbyid({0}owner)) || {1}",
      column, annotation_facts(catalog, fmt::format("{}.oid", row)));
  if (acl_kind.empty()) return facts;
  return fmt::format("{} || {}", facts,
                     grant_facts(column + "owner", column + "acl",
                                 fmt::format("acldefault({}, {}owner)", acl_kind, column)));
}

std::string firing_fact(std::string_view state) {
  return fmt::format("CASE {} WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END", state);
}

std::string option_facts(std::string_view prefix, std::string_view options) {
  return facts_from(
      fmt::format("SELECT '{}' || option_name, option_value FROM pg_options_to_table({})", prefix, options));
}

}  // namespace tandem::postgres
