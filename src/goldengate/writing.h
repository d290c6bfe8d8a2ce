#pragma once

#include <string>
#include <vector>

#include "goldengate/plan.h"

namespace tandem::goldengate {

std::string write_config(const Plan& plan, const std::vector<ImportNote>& notes);

// The environment variables that the written config reads.
std::vector<std::string> variables_of(const Plan& plan);

}  // namespace tandem::goldengate
