#include "rules/outliner.h"

namespace tandem {

Change Outliner::outline(const Change& change) {
  // Bounds the cache: each new reader of a trail brings its own copies of the schemas.
  constexpr size_t most_schemas = 10'000;
  if (!rules_.has_maps() || change.is_note()) return change;
  if (tables_.size() > most_schemas) tables_.clear();
  const auto [entry, is_new] = tables_.try_emplace(*change.schema);
  Table& table = entry->second;
  if (is_new) {
    const TableName& name = change.table().name;
    const TableAliases aliases = aliases_.contains(name) ? aliases_.at(name) : plain_aliases(name);
    try {
      table.rules = std::make_unique<BoundRules>(rules_, *change.schema, aliases, naming_);
    } catch (const Error&) {
      table.renamed = std::make_shared<const TableSchema>(
          TableSchema{.name = naming_ == BoundRules::Naming::keeps ? name : rules_.name_of(name, aliases)});
    }
  }
  return table.rules ? table.rules->outline({}, change) : Change{Operation::truncate, &table.renamed};
}

}  // namespace tandem
