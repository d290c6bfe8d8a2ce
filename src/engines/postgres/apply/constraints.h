#pragma once

#include "engines/postgres/apply/target_table.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Replica mode switches off the triggers behind foreign keys and deferrable unique keys. Each of these adds
// to the table's layout and queries what lets Tandem check them instead.
void bind_foreign_keys(Connection& connection, int64_t oid, TargetTable& table);
void bind_deferrable_key(const std::string& name, const std::vector<TargetTable::IndexColumn>& index,
                         TargetTable& table);

}  // namespace tandem::postgres
