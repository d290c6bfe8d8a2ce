#include "rules/table_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tandem {
namespace {

// In a template, `*` is the old name, `\1` to `\9` are what the pattern captured, and `\` escapes the rest.
std::string filled_in(std::string_view form, const std::string& old_name,
                      const std::vector<std::string>& captures) {
  std::string name;
  for (size_t at = 0; at < form.size(); ++at) {
    if (form[at] == '*') {
      name += old_name;
    } else if (form[at] != '\\' || ++at == form.size() || form[at] < '1' || form[at] > '9') {
      name += form[std::min(at, form.size() - 1)];
    } else if (const size_t number = form[at] - '0'; number <= captures.size()) {
      name += captures[number - 1];
    } else {
      throw usage_error(fmt::format("\"{}\" uses \\{}, which its pattern does not capture", form, number),
                        "each wildcard of a glob captures, as does each group of a regular expression");
    }
  }
  return name;
}

void require_captures(std::string_view form, const TablePattern& pattern) {
  filled_in(form, "", std::vector<std::string>(pattern.capture_count()));
}

TableName split_template(const std::string& to) {
  for (size_t at = 0; at < to.size(); ++at) {
    if (to[at] == '.' && (at == 0 || at + 1 == to.size())) {
      throw usage_error(fmt::format("\"{}\" is not a table's name", to), "write TABLE or SCHEMA.TABLE");
    }
    if (to[at] == '.') return {to.substr(0, at), to.substr(at + 1)};
    if (to[at] == '\\') ++at;
  }
  return {"", to};
}

}  // namespace

TableMap::TableMap(const std::vector<MapRule>& rules) {
  for (const MapRule& written : rules) {
    Rule rule{.table = TablePattern(written.table),
              .to = split_template(written.to),
              .drop = {written.drop.begin(), written.drop.end()},
              .keep = {written.keep.begin(), written.keep.end()}};
    require_captures(written.to, rule.table);
    for (const auto& [pattern, name] : written.rename) {
      require_captures(name, rule.rename.emplace_back(TablePattern(pattern), name).first);
    }
    rules_.push_back(std::move(rule));
  }
}

TableName TableMap::name_of(const TableName& table, const TableAliases& aliases) const {
  for (const Rule& rule : rules_) {
    const auto captures = rule.to.name.empty() ? std::nullopt : rule.table.captures_in(aliases);
    if (!captures) continue;
    // In SQLite, public stands for main.
    const bool keeps_schema =
        rule.to.schema.empty() || (table.schema == "main" && rule.to.schema == "public");
    return {keeps_schema ? table.schema : filled_in(rule.to.schema, table.schema, *captures),
            filled_in(rule.to.name, table.name, *captures)};
  }
  return table;
}

std::optional<std::string> TableMap::name_of_column(const std::string& column,
                                                    const TableAliases& table) const {
  for (const Rule& rule : rules_) {
    if (!rule.table.matches(table)) continue;
    if (any_matches_column(rule.drop, column)) return std::nullopt;
    if (!rule.keep.empty() && !any_matches_column(rule.keep, column)) return std::nullopt;
  }
  return renamed_column(column, table);
}

std::string TableMap::renamed_column(const std::string& column, const TableAliases& table) const {
  std::optional<std::string> name;
  for (const Rule& rule : rules_) {
    if (!rule.table.matches(table)) continue;
    // TOML keeps no order among keys, so a column's own name comes before any pattern.
    for (const auto& [pattern, form] : rule.rename) {
      if (!name && pattern.text() == column) {
        name = filled_in(form, column, std::vector<std::string>(pattern.capture_count()));
      }
    }
    for (const auto& [pattern, form] : rule.rename) {
      if (const auto captures = name ? std::nullopt : pattern.captures_in(column)) {
        name = filled_in(form, column, *captures);
      }
    }
  }
  return name.value_or(column);
}

}  // namespace tandem
