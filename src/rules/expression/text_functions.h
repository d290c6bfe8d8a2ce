#pragma once

#include <map>
#include <string>

#include "rules/expression/term.h"

namespace tandem {

struct Function {
  size_t fewest_arguments = 1;
  size_t most_arguments = 1;
  std::function<Term(const std::string& name, std::vector<Term> arguments, const Environment&)> bind;
};

using Functions = std::map<std::string, Function>;

// A function whose arguments must have these types, and that returns NULL if any of them is NULL.
Function typed_function(LogicalType result, const std::vector<LogicalType>& types, size_t fewest_arguments,
                        const Computation& compute);

Functions text_functions();

}  // namespace tandem
