#pragma once

#include "connector/source.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

void check_source(Connection& connection, bool installed, Findings& findings);

void check_standby(Connection& source, const DatabaseUrl& url, Findings& findings);

}  // namespace tandem::mysql
