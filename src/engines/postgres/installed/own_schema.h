// engines/postgres/installed/ creates and removes what Tandem keeps in a database: tables, functions,
// triggers and replica identities. Start here, with the schema `tandem` that every capture and apply there
// shares.
#pragma once

#include <string>

#include "connector/diagnostics.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// What has_own_table() and lock_own_schema() run. The number spells "tandem".
constexpr const char* own_table_query =
    "SELECT EXISTS (SELECT FROM pg_class WHERE relname = $1 AND relnamespace = to_regnamespace('tandem'))";
constexpr const char* own_schema_lock = "SELECT pg_advisory_xact_lock(x'74616e64656d'::bigint)";

// Revokes what default privileges have granted on the objects that this transaction made in the schema. Such
// grants would expose the rows, and keep the roles from being dropped. The database's owner gets SELECT so
// that its pg_dump works, but only if it can read all user tables anyway.
constexpr const char* set_own_grants = R"sql(
  DO $$ DECLARE _statement text; _may_read boolean; BEGIN
    FOR _statement IN SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', title, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) FROM (
      SELECT 'TABLE ' || oid::regclass, relowner, relacl, false, xmin FROM pg_class WHERE relnamespace = 'tandem'::regnamespace
      UNION ALL SELECT 'ROUTINE ' || oid::regprocedure, proowner, proacl, true, xmin FROM pg_proc WHERE pronamespace = 'tandem'::regnamespace
      UNION ALL SELECT 'SCHEMA tandem', nspowner, nspacl, true, xmin FROM pg_namespace WHERE nspname = 'tandem'
    ) made(title, owner, acl, may_be_public, written), aclexplode(nullif(acl, '{}'))
    WHERE EXISTS (SELECT FROM pg_default_acl) AND age(written) <= 0 AND grantee <> owner AND (grantee <> 0 OR NOT may_be_public OR privilege_type = 'CREATE')
    LOOP EXECUTE _statement; END LOOP;
    SELECT NOT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'
      AND nspname <> 'tandem' AND NOT pg_has_role(datdba, relowner, 'USAGE') AND (relrowsecurity OR NOT has_table_privilege(datdba, c.oid, 'SELECT')))
    INTO _may_read FROM pg_database WHERE datname = current_database();
    FOR _statement IN SELECT format(CASE WHEN _may_read THEN 'GRANT SELECT ON %s TO' ELSE 'REVOKE SELECT ON %s FROM' END, oid::regclass) || ' pg_database_owner' FROM pg_class
      WHERE relnamespace = 'tandem'::regnamespace AND relkind IN ('r', 'S') AND pg_has_role(relowner, 'USAGE')
        AND _may_read <> EXISTS (SELECT FROM aclexplode(relacl) WHERE grantee = 'pg_database_owner'::regrole)
    LOOP EXECUTE _statement; END LOOP;
  END $$)sql";

bool has_own_table(Connection& connection, const std::string& table);

// Creates the schema and runs `definitions`, unless `table` exists. Inside a transaction.
void install_own_tables(Connection& connection, const std::string& table, const std::string& definitions);

// Drops `tables` if the first of them is empty, and then the schema if it holds nothing else. Inside a
// transaction.
void drop_own_tables_if_unused(Connection& connection, const std::vector<std::string>& tables);

// Throws on an unknown format version. For a command that writes without having checked the setup.
void require_known_format(Connection& connection);

// Takes the lock that serializes changes to the schema among Tandem processes, until the transaction ends.
void lock_own_schema(Connection& connection);

// For `tandem check`: the privileges, the format version, and other publications of all tables.
void check_own_schema(Connection& connection, Diagnostics& diagnostics);

}  // namespace tandem::postgres
