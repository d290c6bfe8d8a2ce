#pragma once

#include "model/schema_map.h"

namespace tandem::postgres {

std::vector<Definition> remap(const Definition& object, const SchemaMap& map);

}  // namespace tandem::postgres
