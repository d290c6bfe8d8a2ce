#pragma once

#include <string>
#include <vector>

#include "verify/validation_record.h"
#include "views/json_values.h"

namespace tandem {

struct FoundTable {
  std::string stage;
  TableName name;
  TableFindings findings;
  // In key order.
  std::vector<KeptRow> rows;
};

// The tables with faults or a problem. `with_undecided` adds the rows that are undecided or parked.
std::vector<FoundTable> found_tables(const std::string& stage, const ValidationRecord& record,
                                     bool with_undecided);
// Names a row among its table's findings.
std::string id_of(const RowFinding& finding);

Json to_json(const std::vector<FoundTable>& tables);
Json to_json(const TableReport& report);
Json to_json(const SchemaDifference& difference);
Json to_json(const SchemaReport& report);

}  // namespace tandem
