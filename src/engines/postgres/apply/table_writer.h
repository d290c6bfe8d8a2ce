#pragma once

#include <memory>

#include "engines/postgres/apply/target_table.h"
#include "engines/postgres/client/pipeline.h"

namespace tandem::postgres {

// A statement that limits the planner to looking rows up by index, or frees it. Looking up keeps the cost
// of a batch independent of the table's size, and visits the rows in the order given.
std::string planner_setting(bool lookups_only, bool for_transaction);

// `pipeline` must outlive the writer.
std::unique_ptr<TableWriter> make_table_writer(Pipeline& pipeline, TargetTable table);

}  // namespace tandem::postgres
