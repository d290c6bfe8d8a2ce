#pragma once

#include <string>
#include <vector>

#include "connector/loose_key.h"
#include "engines/mysql/client/connection.h"

namespace tandem::mysql {

// As Target::loose_keys(). `connection` must outlive them.
std::vector<LooseKey> read_loose_keys(Connection& connection, const std::string& table);

}  // namespace tandem::mysql
