#pragma once

#include <memory>

#include "engines/postgres/apply/target_table.h"
#include "engines/postgres/client/pipeline.h"

namespace tandem::postgres {

// A statement that limits the planner to index lookups, or lifts that limit. Lookups keep the cost of a batch
// independent of the table's size, and visit the rows in the order given.
std::string planner_setting(bool lookups_only, bool for_transaction);

// `pipeline` must outlive the writer.
std::unique_ptr<TableWriter> make_table_writer(Pipeline& pipeline, TargetTable table);

}  // namespace tandem::postgres
