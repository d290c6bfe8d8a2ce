#pragma once

#include "engines/postgres/apply/target_table.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// session_replication_role = replica disables the triggers that enforce foreign keys and deferrable unique
// keys. These add such constraints to the table's layout, with the queries by which Tandem checks them
// instead.
void bind_foreign_keys(Connection& connection, int64_t oid, TargetTable& table);
void bind_deferrable_key(const std::string& name, const std::vector<TargetTable::IndexColumn>& index,
                         TargetTable& table);

}  // namespace tandem::postgres
