// engines/mysql/ is the engine for MySQL and MariaDB, which are captured from the binary log. mysql.cpp lists
// the entry points; each subfolder's main header says what that subfolder is for.
#pragma once

#include "connector/engine.h"

namespace tandem::mysql {

const Engine& engine();

}  // namespace tandem::mysql
