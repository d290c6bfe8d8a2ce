#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace tandem::cli {

using Command = Exit (*)(const Arguments&);

// Declares the commands and their options, which fill `arguments` and set `chosen`. All three must outlive
// the parsing.
void add_commands(CLI::App& app, Arguments& arguments, Command& chosen);

}  // namespace tandem::cli
