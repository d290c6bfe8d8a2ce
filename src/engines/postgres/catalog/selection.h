#pragma once

#include <functional>
#include <string>
#include <vector>

#include "connector/viewer.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// SQL that chooses some of a table's rows, for viewers and scouts.

// Of the key or, without one, of all columns.
std::string key_terms(const TableSchema& table);
// A row's text quotes its values and leaves NULL empty, so different rows never read alike.
std::string hash_of(const std::string& terms);
std::string bucket_of(const TableSchema& table);
// What to select the table's rows from: its partitions count, and tables that inherit from it do not.
// It also makes the table ready to be read.
std::string from_of(Connection& connection, const TableSchema& table);
// `from` is what the table is selected from.
std::string condition_for(Connection& connection, const TableSchema& table, const std::string& from,
                          const RowSelection& rows);
// An array of the texts of one value of each row.
std::string text_array(const std::vector<OwnedRow>& rows, size_t part);
// Runs a query that gives the columns of `shape`. The server takes one statement only.
void copy_out(Connection& connection, const TableSchema& shape, const std::string& query,
              const std::function<void(Row)>& take);

std::string condition_for(const ShardKey& shard_key);

}  // namespace tandem::postgres
