#pragma once

#include <nlohmann/json.hpp>

#include "model/change.h"
#include "verify/report.h"

namespace tandem {

using Json = nlohmann::ordered_json;

// On one line if `indent` is -1.
std::string dump(const Json& json, int indent = 2);

Json to_json(const Value& value);
// By column name, without the values that were not sent. Null for an empty row.
Json to_json(const TableSchema& table, Row row);
// These add members to the object `json`.
void add_finding(Json& json, const RowFinding& finding, const std::vector<std::string>& identifying);
void add_transaction(Json& json, const TransactionHeader& transaction);
void add_change(Json& json, const Change& change);

}  // namespace tandem
