#include "verify/table_shaper.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tandem {
namespace {

void add_condition(std::string& where, const std::string& condition) {
  if (condition.empty()) return;
  where = where.empty() ? condition : fmt::format("({}\n) AND ({}\n)", where, condition);
}

void require_column(const std::string& pattern, const TablePattern& of,
                    const std::vector<SourceTable>& tables) {
  const std::vector<TablePattern> patterns = {TablePattern(pattern)};
  for (const SourceTable& table : tables) {
    const auto is_match = [&](const Column& column) { return any_matches_column(patterns, column.name); };
    if (of.matches(table.aliases) && std::ranges::any_of(table.schema.columns, is_match)) return;
  }
  throw usage_error(fmt::format(R"("{}" matches no column of "{}")", pattern, of.text()),
                    "correct or remove it");
}

}  // namespace

void ShapedTable::set_key(const BySide<std::vector<Column>>& key) {
  std::vector<size_t> positions;
  for (size_t part = 0; part < key.source.size(); ++part) {
    const auto stored = key.source[part].expression.empty()
                            ? schemas.source.find_column(key.source[part].name)
                            : std::nullopt;
    positions.push_back(stored.value_or(schemas.source.columns.size()));
    if (stored) continue;
    for (const Side side : both_sides) schemas[side].columns.push_back(key[side][part]);
  }
  for (const Side side : both_sides) {
    schemas[side].key = positions;
    schemas[side].key_is_substitute = true;
  }
}

TableShaper::TableShaper(std::vector<ValidationRule> rules, std::vector<std::string> columns)
    : columns_(std::move(columns)) {
  std::vector<MapRule> maps;
  for (ValidationRule& rule : rules) {
    maps.push_back(rule.map);
    std::vector<TablePattern> ignored(rule.ignored.begin(), rule.ignored.end());
    rules_.push_back({std::move(rule), TablePattern(maps.back().table), std::move(ignored)});
  }
  map_ = TableMap(maps);
}

void TableShaper::add_columns(const SourceTable& table, const std::vector<size_t>& key,
                              const std::vector<std::string>& sent, ShapedTable& shaped) const {
  const std::vector<size_t> listed = table.schema.columns_named(columns_, "--columns");
  std::vector<size_t> new_key;
  for (size_t column = 0; column < table.schema.columns.size(); ++column) {
    const Column& ours = table.schema.columns[column];
    const auto name = map_.name_of_column(ours.name, table.aliases);
    const bool in_key = std::ranges::count(key, column) > 0;
    const bool is_kept = name && (sent.empty() || std::ranges::count(sent, ours.name) > 0) &&
                         (in_key || listed.empty() || std::ranges::count(listed, column) > 0);
    if (!is_kept || name != ours.name) shaped.keeps_columns = false;
    if (!is_kept || !name) continue;
    if (shaped.schemas.target.find_column(*name)) {
      throw usage_error(
          fmt::format("two columns of {} would be named \"{}\"", table.schema.name.to_string(), *name),
          "correct rename, or drop one");
    }
    if (in_key) new_key.push_back(shaped.schemas.source.columns.size());
    shaped.schemas.source.columns.push_back(ours);
    shaped.schemas.target.columns.push_back({*name, ours.type, ours.native_type});
  }
  if (shaped.schemas.source.columns.empty()) {
    throw usage_error(fmt::format("no column of {} is left to compare", table.schema.name.to_string()),
                      "exclude the table");
  }
  // Part of a key is no key.
  if (new_key.size() < key.size()) new_key.clear();
  for (const Side side : both_sides) shaped.schemas[side].key = new_key;
}

ShapedTable TableShaper::shape(const SourceTable& table, const std::vector<std::string>& ignored,
                               const Subscribed& subscribed) const {
  ShapedTable shaped{.terms = {.where = {subscribed.where, subscribed.where}}};
  const ValidationRule* keyed = nullptr;
  std::vector<TablePattern> patterns;
  for (const auto& [rule, pattern, its_patterns] : rules_) {
    if (!pattern.matches(table.aliases)) continue;
    if (keyed == nullptr && (!rule.key.empty() || !rule.match.source.empty())) keyed = &rule;
    if (shaped.modified.empty()) shaped.modified = rule.modified;
    add_condition(shaped.terms.where.source, rule.where.source);
    add_condition(shaped.terms.where.target, rule.where.for_target());
    if (!rule.where.target.empty()) shaped.terms.is_shared = true;
    patterns.insert(patterns.end(), its_patterns.begin(), its_patterns.end());
  }
  // One rule may name a `modified` column for many tables, not all of which have it.
  if (!table.schema.find_column(shaped.modified)) shaped.modified.clear();

  TableSchema blank = table.schema;
  blank.columns.clear();
  blank.key_is_substitute = blank.key_is_substitute || keyed != nullptr;
  shaped.schemas = {blank, blank};
  shaped.schemas.target.name = target_name(table);
  add_columns(table, keyed == nullptr ? table.schema.key : table.schema.columns_named(keyed->key, "key"),
              subscribed.columns, shaped);
  if (!shaped.keeps_columns) shaped.schemas.target.generated.clear();
  if (keyed != nullptr && keyed->key.empty()) {
    const SidedSql& match = keyed->match;
    shaped.set_key({{{.name = match.source, .expression = match.source}},
                    {{.name = match.source, .expression = match.for_target()}}});
  }
  for (const Column& column : shaped.schemas.source.columns) {
    const bool is_ignored =
        std::ranges::count(ignored, column.name) > 0 || any_matches_column(patterns, column.name);
    if (is_ignored && column.expression.empty()) shaped.terms.ignored.push_back(column.name);
  }
  return shaped;
}

void TableShaper::require_matches(const std::vector<SourceTable>& tables) const {
  for (const Rule& rule : rules_) {
    const ValidationRule& written = rule.written;
    TableFilter({written.map.table}, {}).require_matches(aliases_of(tables));
    for (const auto* patterns : {&written.map.drop, &written.map.keep, &written.ignored}) {
      for (const std::string& pattern : *patterns) require_column(pattern, rule.table, tables);
    }
    for (const auto& [pattern, name] : written.map.rename) require_column(pattern, rule.table, tables);
    if (!written.modified.empty()) require_column(TablePattern::only(written.modified), rule.table, tables);
  }
}

}  // namespace tandem
