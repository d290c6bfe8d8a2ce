#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engines/postgres/connection.h"
#include "model/table_schema.h"

// The replica identities that Tandem has changed. What they were is kept in the database, since several
// setups may come to rely on one change.
namespace tandem::postgres {

constexpr const char* identities_definition =
    "CREATE TABLE IF NOT EXISTS tandem.replica_identities (relation regclass PRIMARY KEY, original text NOT "
    "NULL)";

// Returns false if the table could not be locked.
bool give_full_identity(Connection& connection, const TableName& table);

struct ChangedIdentity {
  TableName table;
  // As it is stored.
  std::string original;
};

// Those that no publication needs, other than `publication`. With none named, all that are recorded.
std::vector<ChangedIdentity> changed_identities(Connection& connection,
                                                const std::optional<std::string>& publication);

// For a database that is given the table with its changed identity.
std::string statement_to_remember(const ChangedIdentity& identity);

// Puts back those that no publication needs. Returns false if a table could not be locked.
bool try_to_restore_identities(Connection& connection);
// The same, trying for a while before it throws.
void restore_identities(Connection& connection);

}  // namespace tandem::postgres
