#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engines/postgres/client/connection.h"
#include "model/table_schema.h"

// The replica identities that Tandem has changed. The originals are stored in the database, since several
// setups may come to rely on the same change.
namespace tandem::postgres {

constexpr const char* identities_definition =
    "CREATE TABLE IF NOT EXISTS tandem.replica_identities (relation regclass PRIMARY KEY, original text NOT "
    "NULL)";

// A DDL statement asks the capture for REPLICA IDENTITY FULL by taking the advisory lock (this, table's oid).
constexpr int full_identity_request = 0x74616e64;

// SQL that creates tandem.fit_identity(), which captures and event triggers share.
std::string identity_functions();

// Gives a table an identity by which the log can name its rows. Returns false if it could not be locked.
bool fit_identity(Connection& connection, uint64_t table, bool needs_full);
// Sets REPLICA IDENTITY FULL where DROP INDEX CONCURRENTLY waits to drop an index that Tandem made the
// identity.
void answer_identity_requests(Connection& connection);

struct ChangedIdentity {
  TableName table;
  // As stored in tandem.replica_identities: "default", "full", "nothing" or "index NAME".
  std::string original;
};

// What follows REPLICA IDENTITY, for an identity as it is stored.
std::string identity_clause(const std::string& stored);

// The changed identities that no publication except `publication` needs. Without a publication, all of them.
std::vector<ChangedIdentity> changed_identities(Connection& connection,
                                                const std::optional<std::string>& publication);

// Restores the identities that no publication needs. Returns false if a table could not be locked.
bool try_to_restore_identities(Connection& connection);
// The same, trying for a while before it throws.
void restore_identities(Connection& connection);

}  // namespace tandem::postgres
