#include "verify/ruled_tables.h"

#include <fmt/format.h>

#include <algorithm>

namespace tandem {
namespace {

std::vector<std::string> key_names(const TableSchema& table) {
  std::vector<std::string> names;
  for (const size_t column : table.key) names.push_back(table.columns[column].name);
  std::ranges::sort(names);
  return names;
}

}  // namespace

// Adds `transform` to the table in `shown` that it is merged with, or returns false if there is none. Only
// the columns that all the parts have are compared.
bool RuledTables::join_merged(std::unique_ptr<RowTransform>& transform, const TableAliases& aliases,
                              std::vector<SourceTable>& shown) {
  const Placement placement = transform->placement();
  const auto holder = std::ranges::find_if(shown, [&](const SourceTable& table) {
    const auto ruled = find(table.schema.name);
    return ruled && ruled->placement.target == placement.target &&
           ruled->placement.shard_key == placement.shard_key;
  });
  if (holder == shown.end()) return false;
  RuledTable& ruled = *tables_.at(holder->schema.name);
  if (key_names(transform->schema()) != key_names(holder->schema)) {
    throw usage_error(
        fmt::format("the tables that are merged into {} have different keys", placement.target.to_string()),
        "name one with key, in their map");
  }
  for (const Column& column : holder->schema.columns) {
    const auto own = transform->schema().find_column(column.name);
    if (!own || !transform->is_comparable(*own)) ruled.incomparable.push_back(column.name);
  }
  std::ranges::copy(aliases.qualified, std::back_inserter(holder->aliases.qualified));
  std::ranges::copy(aliases.bare, std::back_inserter(holder->aliases.bare));
  holder->schema.key_is_substitute = !holder->schema.key.empty();
  ruled.keeps_subset = ruled.keeps_subset && transform->keeps_subset();
  ruled.parts.push_back(std::move(transform));
  return true;
}

std::vector<SourceTable> RuledTables::take_in(const std::vector<SourceTable>& stored) {
  const RuleChain rules = load_rules_();
  std::vector<SourceTable> shown;
  tables_.clear();
  for (SourceTable& table : captured_(stored)) {
    const TableAliases aliases = rules.capture.aliases_after(table.schema.name, table.aliases);
    if (!of_apply_.selects(aliases)) continue;
    auto transform = std::make_unique<RowTransform>(
        rules, table.schema, table.aliases, TransactionHeader{.commit_time_us = clock_.wall_time_us()});
    if (join_merged(transform, aliases, shown)) continue;
    auto ruled = std::make_shared<RuledTable>(
        RuledTable{.placement = transform->placement(), .keeps_subset = transform->keeps_subset()});
    const std::optional<size_t> stored_key = table.schema.integer_key();
    table.schema = transform->schema();
    table.aliases = aliases;
    // A key range must select the same rows on both sides, so a key that rules compute gets no ranges.
    if (const auto key = table.schema.integer_key();
        key && (!stored_key || transform->source_of(*key) != stored_key)) {
      table.schema.key_is_substitute = true;
    }
    for (size_t column = 0; column < table.schema.columns.size(); ++column) {
      if (!transform->is_comparable(column)) ruled->incomparable.push_back(table.schema.columns[column].name);
    }
    ruled->parts.push_back(std::move(transform));
    tables_[table.schema.name] = std::move(ruled);
    shown.push_back(std::move(table));
  }
  std::erase_if(tables_, [](const auto& entry) {
    const RuledTable& ruled = *entry.second;
    return ruled.parts.size() == 1 && ruled.parts.front()->keeps_rows() && ruled.keeps_subset &&
           ruled.placement.target == entry.first;
  });
  return shown;
}

std::shared_ptr<RuledTable> RuledTables::find(const TableName& table) const {
  const auto found = tables_.find(table);
  return found == tables_.end() ? nullptr : found->second;
}

}  // namespace tandem
