#pragma once

#include "connector/source.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

void check_source(Connection& connection, bool installed, Diagnostics& diagnostics);

void check_standby(Connection& source, const DatabaseUrl& url, Diagnostics& diagnostics);

}  // namespace tandem::mysql
