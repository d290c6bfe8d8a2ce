#pragma once

#include <vector>

#include "connector/loose_key.h"
#include "engines/postgres/client/connection.h"
#include "model/table_schema.h"

namespace tandem::postgres {

// As RowLookup::loose_keys(). `connection` must outlive the keys.
std::vector<LooseKey> read_loose_keys(Connection& connection, const TableName& table);

}  // namespace tandem::postgres
