// engines/sqlite/ is the engine for SQLite, which is captured by triggers. sqlite.cpp lists the entry points;
// each subfolder's main header says what that subfolder is for.
#pragma once

#include "connector/engine.h"

namespace tandem::sqlite {

const Engine& engine();

}  // namespace tandem::sqlite
