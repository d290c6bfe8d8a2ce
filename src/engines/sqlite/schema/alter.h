// sqlite/schema/ runs a user's DDL that Tandem's triggers would block (here), and rewrites definitions for a
// map (remap.h).
#pragma once

#include <string>

#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// As AlterHelper::alter(). Drops the triggers that are in the way; the capture then has the table copied
// again.
void alter_despite_triggers(Database& database, const std::string& statements);

}  // namespace tandem::sqlite
