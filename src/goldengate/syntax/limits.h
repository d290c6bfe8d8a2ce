#pragma once

#include <cstddef>

#include "base/units.h"

// docs/from-oracle.md states these.

namespace tandem::goldengate {

constexpr size_t largest_file_bytes = mebibyte;
constexpr size_t most_files = 200;
// Of all files together, with includes and macros expanded.
constexpr size_t most_tokens = 500'000;
constexpr size_t deepest_expansion = 16;
constexpr size_t deepest_parentheses = 24;
constexpr size_t most_macro_parameters = 100;
constexpr size_t most_groups = 100;
constexpr size_t most_object_statements = 5000;
constexpr size_t most_wildcard_statements = 500;
constexpr size_t most_repeats = 100;
constexpr size_t most_listed_columns = 2000;
constexpr size_t longest_name_bytes = 128;
// Below the 16 kB that rules accept, with room for the conditions of one table to be joined.
constexpr size_t longest_expression_bytes = 15 * kibibyte;
constexpr size_t longest_arithmetic = 24;

}  // namespace tandem::goldengate
