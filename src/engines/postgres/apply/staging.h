#pragma once

#include <string>
#include <vector>

#include "engines/postgres/client/connection.h"
#include "engines/postgres/client/pipeline.h"
#include "model/table_schema.h"

namespace tandem::postgres {

// One apply's staging tables. The functions are as in Staging.

TableName staging_name(const std::string& apply_id, const TableName& table);
// The apply's existing staging tables, with names ready for SQL.
std::vector<std::string> staging_tables(Connection& connection, const std::string& apply_id);
void create_staging(Connection& connection, const TableSchema& table, const TableName& staging);
void insert_from_staging(Pipeline& pipeline, const TableSchema& table, const TableName& staging);

}  // namespace tandem::postgres
