#pragma once

#include <string>

#include "engines/sqlite/client/database.h"

namespace tandem::sqlite {

// As Source::alter(). A capture notices that its triggers are gone, and has the table copied again.
void alter_despite_triggers(Database& database, const std::string& statements);

}  // namespace tandem::sqlite
