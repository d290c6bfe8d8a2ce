#pragma once

#include <vector>

#include "connector/schema_editor.h"
#include "engines/postgres/connection.h"

namespace tandem::postgres {

// As SchemaEditor::plan().
std::vector<DdlStep> plan_ddl(Connection& connection, const std::vector<Alteration>& alterations,
                              const DdlOptions& options);

// SQL for the value that the source's rows got when the column was added. `neighbours` may hold its
// partitions'.
std::string first_value_of(const Definition& column, const std::vector<Alteration>& neighbours);

}  // namespace tandem::postgres
