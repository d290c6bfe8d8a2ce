// engines/postgres/schema/ turns definitions into DDL. Start here: ddl_* plan a schema change on the target.
// schema_plan and dump_* create the first schema from pg_dump, and remap rewrites definitions for a map.
#pragma once

#include <vector>

#include "connector/schema_editor.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// As SchemaEditor::plan().
std::vector<DdlStep> plan_ddl(Connection& connection, const std::vector<Alteration>& alterations,
                              const DdlOptions& options);

}  // namespace tandem::postgres
