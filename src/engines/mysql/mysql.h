// The engine for MySQL and MariaDB. docs/architecture.md says what each subfolder is for.
#pragma once

#include "connector/engine.h"

namespace tandem::mysql {

const Engine& engine();

}  // namespace tandem::mysql
