// cli/ is the `tandem` command: it parses arguments, calls runtime/ and prints the result. Start with run();
// command_line.cpp declares the options, and commands.h lists the function behind each command.
#pragma once

namespace tandem::cli {

// Returns the exit status.
int run(int argument_count, const char* const* arguments);

}  // namespace tandem::cli
