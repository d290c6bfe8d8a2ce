#pragma once

#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace tandem {

struct Program {
  // The first is looked up in PATH. No shell is involved.
  std::vector<std::string> arguments;
  // Added to this process's environment.
  std::map<std::string, std::string> environment;
  // What it reads on its standard input.
  std::string input;
  // Sends all that the program prints to our standard error, instead of collecting it.
  bool show_output = false;
};

struct ProgramResult {
  int exit_status = 0;  // 127 if it could not be started; 128 plus the signal if one ended it
  std::string output;
  std::string errors;
};

// Waits for the program. A stop request ends it and throws Stopped.
ProgramResult run_program(const Program& program, const std::stop_token& stop);

// If standard output is a pipe, waits until it is drained. Returns false if the reader exits first, which
// loses what was unread.
bool wait_until_output_is_read(const std::stop_token& stop);

std::optional<std::string> environment_variable(const std::string& name);

}  // namespace tandem
