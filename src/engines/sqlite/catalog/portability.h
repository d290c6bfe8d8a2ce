#pragma once

#include "connector/portability.h"

namespace tandem::sqlite {

const Portability& portability();

}  // namespace tandem::sqlite
