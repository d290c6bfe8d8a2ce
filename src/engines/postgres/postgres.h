// The engine for PostgreSQL. docs/architecture.md says what each subfolder is for.
#pragma once

#include "connector/engine.h"

namespace tandem::postgres {

const Engine& engine();

}  // namespace tandem::postgres
