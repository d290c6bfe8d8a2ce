#pragma once

#include <vector>

#include "connector/schema_editor.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// As SchemaEditor::plan().
std::vector<DdlStep> plan_ddl(Connection& connection, const std::vector<Alteration>& alterations,
                              const DdlOptions& options);

}  // namespace tandem::postgres
