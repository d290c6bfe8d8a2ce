// mysql/schema/ writes DDL for a target: steps for a schema change (here), the whole schema for a first copy
// (schema_dump.h), and definitions under a map's names (remap.h).
#pragma once

#include <vector>

#include "connector/schema_editor.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// As SchemaEditor::plan(). A change that the target already has is left out, or gets an empty step.
std::vector<DdlStep> plan_ddl(Connection& connection, const std::vector<Alteration>& alterations,
                              const DdlOptions& options);

}  // namespace tandem::mysql
