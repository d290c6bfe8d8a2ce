#include "cli/cli.h"
#include "engines/engines.h"

int main(int argument_count, char** arguments) {
  tandem::register_engines();
  return tandem::cli::run(argument_count, arguments);
}
