// The part of rule_set.h that is about one table.

#include <algorithm>

#include "base/text.h"
#include "rules/expression/expression.h"
#include "rules/rule_set.h"

namespace tandem {
namespace {

bool reads_column(const Syntax& syntax, const std::string& name) {
  return syntax.contains(
      [&](const Syntax& part) { return part.kind == Syntax::Kind::column && part.text == name; });
}

}  // namespace

bool tests_change_context(const CompiledRule* rule) {
  return rule->tests_change_context() || (rule->where && depends_on_change_context(*rule->where));
}

TablePlan::TablePlan(std::shared_ptr<const CompiledRules> rules, TableName table, const TableAliases& aliases,
                     Renames::Table earlier)
    : rules_(std::move(rules)),
      table_(std::move(table)),
      target_(rules_->names.name_of(table_, aliases)),
      all_names_(aliases),
      earlier_(std::move(earlier)) {
  std::ranges::copy(earlier_.qualified, std::back_inserter(all_names_.qualified));
  std::ranges::copy(earlier_.bare, std::back_inserter(all_names_.bare));
  for (const CompiledMap& map : rules_->maps) {
    if (map.table.matches(all_names_)) maps_.push_back(&map);
  }
  const auto covering = [](const std::vector<CompiledRule>& all, const TableAliases& names) {
    std::vector<const CompiledRule*> found;
    for (const CompiledRule& rule : all) {
      if (rule.covers(names) && rule.covers_rows()) found.push_back(&rule);
    }
    return found;
  };
  include_ = covering(rules_->include, aliases);
  if (include_.empty()) include_ = covering(rules_->include, all_names_);
  exclude_ = covering(rules_->exclude, all_names_);
  handlers_ = covering(rules_->handlers, aliases);
  for (const auto* some : {&include_, &exclude_}) {
    std::ranges::copy_if(*some, std::back_inserter(queues_),
                         [](const CompiledRule* rule) { return !rule->written.queue.empty(); });
  }
  if (std::ranges::any_of(include_,
                          [](const CompiledRule* rule) { return rule->written.tests_only_table(); })) {
    include_.clear();
  }
}

std::vector<std::string> TablePlan::names_of(const std::string& column) const {
  std::vector<std::string> names = {column};
  if (const auto earlier = earlier_.columns.find(column); earlier != earlier_.columns.end()) {
    std::ranges::copy(earlier->second, std::back_inserter(names));
  }
  return names;
}

bool TablePlan::is_left_out(const std::vector<std::string>& names) const {
  const auto is_listed = [&](const std::vector<TablePattern>& patterns) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return any_matches_column(patterns, name); });
  };
  return std::ranges::any_of(maps_, [&](const CompiledMap* map) {
    const auto is_kept = [&](const std::string& name) { return any_matches_column(map->keep, name); };
    const bool is_held_back =
        earlier_.held_back.contains(names.front()) && !std::ranges::all_of(names, is_kept);
    return is_listed(map->drop) || any_matches_column(map->drop, ascii_lower(names.front())) ||
           (!map->keep.empty() && (is_held_back || !is_listed(map->keep)));
  });
}

const Setting* TablePlan::setting_named(const std::string& name) const {
  for (const CompiledMap* map : maps_) {
    const auto found = std::ranges::find(map->settings, name, &Setting::column);
    if (found != map->settings.end()) return &*found;
  }
  // A mask must not miss a column for its letter case.
  for (const CompiledMap* map : maps_) {
    for (const Setting& setting : map->settings) {
      const std::string lower = ascii_lower(setting.column);
      if (lower == ascii_lower(name) &&
          (reads_column(setting.value, lower) || reads_column(setting.value, setting.column))) {
        return &setting;
      }
    }
  }
  return nullptr;
}

const SqlType* TablePlan::type_of(const std::string& new_name) const {
  for (const CompiledMap* map : maps_) {
    if (const auto found = map->types.find(new_name); found != map->types.end()) return &found->second;
  }
  return nullptr;
}

TablePlan::ColumnPlan TablePlan::mapping_of(const std::string& column) const {
  if (maps_.empty()) return {column};
  std::vector<std::string> names = names_of(column);
  if (is_left_out(names)) return {};
  ColumnPlan mapping{column};
  for (const std::string& name : names) {
    const std::string renamed = rules_->names.renamed_column(name, all_names_);
    if (renamed != name && mapping.name == column) mapping.name = renamed;
  }
  // `set` and `types` also match a column's old names, so that a rename cannot unmask it. An old name that a
  // rename gives to some column now means that column.
  const auto is_taken = [&](const std::string& name) {
    return std::ranges::any_of(maps_, [&](const CompiledMap* map) {
      return std::ranges::count(map->written.rename, name, &std::pair<std::string, std::string>::second) > 0;
    });
  };
  std::erase_if(names, is_taken);
  names.insert(names.begin(), mapping.name.value_or(column));
  for (const std::string& name : names) {
    if (mapping.setting == nullptr) mapping.setting = setting_named(name);
    if (mapping.type == nullptr) mapping.type = type_of(name);
  }
  return mapping;
}

std::vector<const Setting*> TablePlan::additions(const std::vector<std::string>& columns) const {
  std::set<std::string> taken;
  std::set<std::string> known;
  for (const std::string& column : columns) {
    if (const Setting* setting = mapping_of(column).setting) taken.insert(setting->column);
    for (const std::string& name : names_of(column)) known.insert(name);
  }
  std::vector<const Setting*> settings;
  for (const CompiledMap* map : maps_) {
    for (const Setting& setting : map->settings) {
      // A `set` that reads its own column, as in email = mask(email, ...), adds no column to a table without
      // it. So one rule can mask a column in every table that has it.
      const bool lacks_itself =
          reads_column(setting.value, setting.column) && !known.contains(setting.column);
      if (!lacks_itself && taken.insert(setting.column).second) settings.push_back(&setting);
    }
  }
  return settings;
}

std::vector<std::string> TablePlan::first(std::vector<std::string> MapRule::*list) const {
  for (const CompiledMap* map : maps_) {
    if (!(map->written.*list).empty()) return map->written.*list;
  }
  return {};
}

bool TablePlan::is_about(const std::string& column) const {
  const ColumnPlan mapping = mapping_of(column);
  const auto is_read_in = [&](const Syntax& syntax) {
    return std::ranges::any_of(names_of(column),
                               [&](const std::string& name) { return reads_column(syntax, name); });
  };
  const auto is_used_by = [&](const CompiledMap* map) {
    return !map->keep.empty() || std::ranges::count(map->written.key, column) > 0 ||
           std::ranges::any_of(map->settings, is_read_in, &Setting::value);
  };
  const auto tests_it = [&](const std::vector<const CompiledRule*>* some) {
    return std::ranges::any_of(
        *some, [&](const CompiledRule* rule) { return rule->where && is_read_in(*rule->where); });
  };
  return mapping.name != column || mapping.setting != nullptr || mapping.type != nullptr ||
         std::ranges::any_of(maps_, is_used_by) ||
         std::ranges::any_of(std::array{&include_, &exclude_, &queues_, &handlers_}, tests_it);
}

TablePlan::Subset TablePlan::subset() const {
  Subset subset;
  for (const CompiledRule* rule : include_) {
    std::vector<const Syntax*> parts = rule->conjuncts();
    std::erase_if(parts, [](const Syntax* part) { return depends_on_change_context(*part); });
    if (parts.empty()) {
      subset.wanted.reset();
      break;
    }
    (subset.wanted ? *subset.wanted : subset.wanted.emplace()).emplace_back(rule, parts);
  }
  for (const CompiledRule* rule : exclude_) {
    if (!tests_change_context(rule)) subset.unwanted.emplace_back(rule, rule->conjuncts());
  }
  return subset;
}

bool TablePlan::subset_reads(const std::string& column) const {
  const auto reads_it = [&](const CompiledRule* rule) {
    return rule->where && reads_column(*rule->where, column);
  };
  return std::ranges::any_of(include_, reads_it) || std::ranges::any_of(exclude_, reads_it);
}

bool TablePlan::keeps_subset() const {
  const auto looks_beyond_row = [](const CompiledRule* rule) {
    return tests_change_context(rule) || (rule->where && reads_image(*rule->where, Syntax::Image::after));
  };
  const auto changes_rows = [](const CompiledRule* handler) {
    return std::ranges::any_of(std::array{"insert", "update", "delete", "truncate"},
                               [&](const char* event) { return handler->has_operation(event); });
  };
  return std::ranges::none_of(include_, looks_beyond_row) &&
         std::ranges::none_of(exclude_, looks_beyond_row) && std::ranges::none_of(handlers_, changes_rows);
}

void TablePlan::encode(const Syntax& syntax, std::string& out) const {
  syntax.encode(out, *rules_->context);
  const std::map<std::string, std::string> names = {{"source_database", rules_->site.source_database},
                                                    {"source_schema", table_.schema},
                                                    {"source_table", table_.name}};
  for (const auto& name : names) {
    const auto is_it = [&](const Syntax& part) {
      return part.kind == Syntax::Kind::call && part.text == name.first;
    };
    if (syntax.contains(is_it)) put_string(out, name.second);
  }
}

void TablePlan::encode_subset(std::string& out) const {
  const Subset rows = subset();
  const auto encode_all = [&](char letter, const Conditions& conditions) {
    for (const auto& [rule, parts] : conditions) {
      out += letter;
      for (const Syntax* part : parts) encode(*part, out);
    }
  };
  if (rows.wanted) encode_all('+', *rows.wanted);
  encode_all('-', rows.unwanted);
}

uint64_t TablePlan::digest() const {
  std::string out;
  encode_subset(out);
  for (const CompiledMap* map : maps_) {
    const MapRule& rule = map->written;
    for (const auto& [from, to] : rule.rename) put_strings(out, {from, to});
    for (const auto* list : {&rule.drop, &rule.keep, &rule.key, &rule.merge_by}) put_strings(out, *list);
    for (const auto& [column, type] : map->types) put_strings(out, {column, type.name});
    for (const Setting& setting : map->settings) {
      put_string(out, setting.column);
      encode(setting.value, out);
    }
  }
  return out.empty() ? 0 : checksum(sha256(out));
}

}  // namespace tandem
