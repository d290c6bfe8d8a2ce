#pragma once

#include <memory>

#include "connector/table_writer.h"
#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// As TargetTables::open_table(). `database` must outlive the writer.
std::unique_ptr<TableWriter> open_table_writer(Database& database, const TableSchema& source,
                                               const TableName& destination, Use use);

}  // namespace tandem::sqlite
