// The engine for SQLite. docs/architecture.md says what each subfolder is for.
#pragma once

#include "connector/engine.h"

namespace tandem::sqlite {

const Engine& engine();

}  // namespace tandem::sqlite
