#pragma once

#include <functional>
#include <string>
#include <vector>

#include "connector/viewer.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// SQL that selects some of a table's rows, for the viewer and the change probe.

// The select list of the key's columns or, without a key, of all columns.
std::string key_terms(const TableSchema& table);
// Hashes the row's text form. That quotes values and leaves NULL empty, so different rows have different
// texts.
std::string hash_of(const std::string& terms);
std::string bucket_of(const TableSchema& table);
// The FROM item for the table: it includes partitions, but not tables that inherit from it. Also calls
// prepare_indexes() if the table needs that.
std::string from_of(Connection& connection, const TableSchema& table);
// `from` is what the table is selected from.
std::string condition_for(Connection& connection, const TableSchema& table, const std::string& from,
                          const RowSelection& rows);
// An SQL text[] with the value at index `part` of each row.
std::string text_array(const std::vector<OwnedRow>& rows, size_t part);
// Streams a query that has the columns of `shape`. The server refuses a second statement hidden in `query`.
void copy_out(Connection& connection, const TableSchema& shape, const std::string& query,
              const std::function<void(Row)>& take);

std::string condition_for(const ShardKey& shard_key);

}  // namespace tandem::postgres
