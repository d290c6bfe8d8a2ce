#pragma once

#include <vector>

#include "connector/loose_key.h"
#include "engines/sqlite/catalog/catalog.h"

namespace tandem::sqlite {

// As RowLookup::loose_keys().
std::vector<LooseKey> loose_keys_of(const Table& table);

}  // namespace tandem::sqlite
