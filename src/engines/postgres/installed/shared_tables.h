#pragma once

#include <set>
#include <string>

#include "engines/postgres/client/connection.h"
#include "model/change.h"

namespace tandem::postgres {

// What every capture and apply on a database shares in the schema `tandem`: the applies' progress and
// records, and the notes that users attach to transactions. Captures publish progress and notes, and so
// learn from the log alone where a transaction comes from.

// Both inside a transaction.
void install_shared_tables(Connection& connection);
void drop_shared_tables_if_unused(Connection& connection);

std::set<TableName> tables_that_tell_provenance();
// Updates `provenance` from a change to one of those tables. Any other change is ignored.
void learn_provenance(const Change& change, Provenance& provenance);
// The session tag in the name of a transaction's replication origin. Empty for another tool's origin.
std::string session_tag_in(std::string_view origin_name);

}  // namespace tandem::postgres
