#include "capture/logging_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tandem {

TableSchema TableShape::apply_to(TableSchema logged) const {
  if (listed && logged.before_image == BeforeImage::all) logged.before_image = BeforeImage::listed;
  if (logged.key.empty()) {
    for (const std::string& name : substitute_key) {
      if (const auto column = logged.find_column(name)) logged.key.push_back(*column);
    }
    if (logged.key.size() != substitute_key.size()) logged.key.clear();
    logged.key_is_substitute = !logged.key.empty();
  }
  // Without a key, only all of a row's values identify it.
  if (logged.key.empty()) logged.before_image = BeforeImage::all;
  return logged;
}

std::vector<size_t> TableShape::unlisted_in(const TableSchema& shaped) const {
  std::vector<size_t> unlisted;
  if (!listed || shaped.before_image != BeforeImage::listed) return unlisted;
  for (size_t column = 0; column < shaped.columns.size(); ++column) {
    if (std::ranges::count(*listed, shaped.columns[column].name) + std::ranges::count(shaped.key, column) ==
        0) {
      unlisted.push_back(column);
    }
  }
  return unlisted;
}

LoggingPlan::LoggingPlan(const std::vector<LoggingRule>& rules,
                         std::function<ConflictNeeds(const SourceTable&)> needs, NeedsOld needs_old)
    : needs_(std::move(needs)), needs_old_(std::move(needs_old)) {
  for (const LoggingRule& rule : rules) rules_.emplace_back(TablePattern(rule.table), rule);
}

TableShape LoggingPlan::shape(SourceTable& table) const {
  TableSchema& schema = table.schema;
  TableShape shape;
  std::optional<BeforeImage> level;
  for (const auto& [pattern, rule] : rules_) {
    if (!pattern.matches(table.aliases)) continue;
    if (shape.substitute_key.empty()) shape.substitute_key = rule.key;
    if (level || !rule.before_image) continue;
    level = rule.before_image;
    if (level != BeforeImage::listed) continue;
    shape.listed = rule.columns;
    // A rule for every table may list columns that only some have, so check only narrower rules.
    if (rule.table != LoggingRule().table) schema.columns_named(rule.columns, "before_image");
  }
  schema.columns_named(shape.substitute_key, "key");
  if (!shape.substitute_key.empty() && !schema.key.empty()) {
    throw usage_error(fmt::format("{} has a key, so it takes no substitute", schema.name.to_string()),
                      "remove key from its logging rule");
  }

  const ConflictNeeds needs = needs_ ? needs_(table) : ConflictNeeds();
  if (needs.key && schema.key.empty() && shape.substitute_key.empty()) {
    for (const size_t column : table.loose_key) shape.substitute_key.push_back(schema.columns[column].name);
  }
  if (!level && schema.before_image == BeforeImage::key && needs_old_ && needs_old_(table)) {
    level = BeforeImage::all;
  }
  if (level.value_or(BeforeImage::key) != BeforeImage::key) schema.before_image = BeforeImage::all;
  schema = shape.apply_to(schema);
  table.unlisted = shape.unlisted_in(schema);
  table.is_versioned = shape.is_versioned = needs.versions && !schema.key.empty();
  return shape;
}

}  // namespace tandem
