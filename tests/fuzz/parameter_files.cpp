// The input is GoldenGate's parameter files, with a form feed between them. Each may include another by its
// number.
#include "base/text.h"
#include "engines/engines.h"
#include "fuzz.h"
#include "goldengate/import.h"

namespace tandem::fuzz {

void parse(std::string_view input, FileSystem& files) {
  register_engines();
  goldengate::ImportOptions options;
  for (const std::string_view text : split(input, '\f')) {
    files.replace_file(options.files.emplace_back(fmt::format("/{}.prm", options.files.size())), text);
  }
  goldengate::import_parameter_files(files, options);
}

}  // namespace tandem::fuzz
