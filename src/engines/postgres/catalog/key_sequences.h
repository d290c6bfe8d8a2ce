#pragma once

#include <vector>

#include "connector/source.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// As SequenceSource::list_key_sequences().
std::vector<KeySequence> list_key_sequences(Connection& connection);

}  // namespace tandem::postgres
