#pragma once

#include <string>
#include <vector>

#include "connector/loose_key.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// As RowLookup::loose_keys(). `connection` must outlive the keys.
std::vector<LooseKey> read_loose_keys(Connection& connection, const std::string& table);

}  // namespace tandem::mysql
