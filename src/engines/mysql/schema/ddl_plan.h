#pragma once

#include <vector>

#include "connector/schema_editor.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// As SchemaEditor::plan(). What the target shows to be done already is left out, or has a step with no
// statements.
std::vector<DdlStep> plan_ddl(Connection& connection, const std::vector<Alteration>& alterations,
                              const DdlOptions& options);

}  // namespace tandem::mysql
