#include "connector/source.h"

namespace tandem {

std::vector<TableAliases> aliases_of(const std::vector<SourceTable>& tables) {
  std::vector<TableAliases> aliases;
  aliases.reserve(tables.size());
  for (const SourceTable& table : tables) aliases.push_back(table.aliases);
  return aliases;
}

std::string restart_capture_advice(const CaptureSetup& setup) {
  return fmt::format(
      "start the capture anew with `tandem teardown {}`, then `tandem recopy APPLY --all` for each apply "
      "that reads it, and run again",
      setup.name);
}

}  // namespace tandem
