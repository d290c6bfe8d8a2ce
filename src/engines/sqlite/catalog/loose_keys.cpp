#include "engines/sqlite/catalog/loose_keys.h"

#include "base/text.h"

namespace tandem::sqlite {

std::vector<LooseKey> loose_keys_of(const Table& table) {
  std::vector<LooseKey> keys;
  for (const Table::UniqueIndex& index : table.unique_indexes) {
    if (!index.predicate.empty()) continue;
    LooseKey& key = keys.emplace_back();
    for (const Table::Term& term : index.terms) {
      LooseKey::Part& part = key.parts.emplace_back();
      if (term.column) part.column = table.columns[*term.column].name;
      const std::string collation = ascii_lower(term.collation);
      if (collation != "nocase" && collation != "rtrim") continue;
      part.fold = [ignores_case = collation == "nocase"](std::vector<std::string> texts) {
        for (std::string& text : texts) {
          text = ignores_case ? ascii_lower(text) : text.substr(0, text.find_last_not_of(' ') + 1);
        }
        return texts;
      };
    }
  }
  return keys;
}

}  // namespace tandem::sqlite
