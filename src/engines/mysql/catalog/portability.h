#pragma once

#include "connector/portability.h"

namespace tandem::mysql {

const Portability& portability();

}  // namespace tandem::mysql
