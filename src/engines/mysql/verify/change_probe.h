#pragma once

#include <memory>

#include "connector/change_probe.h"
#include "engines/mysql/catalog/table.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// `connection` must outlive the probe.
std::unique_ptr<ChangeProbe> open_change_probe(Connection& connection);

// Throws if the table has gone.
Table table_for(Connection& connection, const TableSchema& table);

}  // namespace tandem::mysql
