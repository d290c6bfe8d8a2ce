#include "runtime/preflight/rules_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/preflight/grouped_diagnostics.h"
#include "runtime/setup/stage_rules.h"

namespace tandem {
namespace {

std::string describe_map(const BoundRules& bound) {
  const TableSchema& table = bound.input();
  std::map<std::string_view, std::vector<std::string>> lists;
  std::vector<std::string> names;
  for (const Column& column : table.columns) {
    const TablePlan::ColumnPlan fate = bound.plan().mapping_of(names.emplace_back(column.name));
    if (!fate.name) lists["drops"].push_back(column.name);
    if (fate.name && fate.name != column.name) {
      lists["renames"].push_back(fmt::format("{} to {}", column.name, *fate.name));
    }
    if (fate.name && fate.setting != nullptr) lists["sets"].push_back(*fate.name);
    if (fate.name && fate.type != nullptr) {
      lists["converts"].push_back(fmt::format("{} to {}", *fate.name, fate.type->name));
    }
  }
  for (const Setting* setting : bound.plan().additions(names)) lists["adds"].push_back(setting->column);
  std::vector<std::string> parts;
  if (bound.plan().target() != table.name) parts.push_back("goes to " + bound.plan().target().to_string());
  for (const auto& [verb, columns] : lists) parts.push_back(fmt::format("{} {}", verb, name_some(columns)));
  return parts.empty() ? "" : fmt::format("map {}: {}", table.name.to_string(), join(parts, "; "));
}

class RulesCheck {
 public:
  RulesCheck(const Config& config, const RuleSet& rules, const RuledSource& source, Diagnostics& diagnostics)
      : config_(config), rules_(rules), source_(source), diagnostics_(diagnostics) {}

  bool run() {
    for (const SourceTable& table : source_.tables) {
      const bool is_steady = !source_.unsteady.contains(table.schema.name);
      try {
        check_table(table);
      } catch (const Error& error) {
        if (is_steady) refuse(error);
      }
      if (!is_steady) {
        grouped_.note(
            table, "the rules for {} cannot be checked until the schema changes on their way have arrived");
      }
    }
    const CompiledRules& rules = rules_.compiled();
    for (const auto* some : {&rules.include, &rules.exclude, &rules.handlers}) {
      for (const CompiledRule& rule : *some) attempt(rule.written.place, [&] { check_rule(rule); });
    }
    for (const CompiledMap& map : rules.maps) attempt(map.written.place, [&] { check_map(map); });
    attempt("", [&] { BoundRules(rules_, MessageNote::schema(), {}, BoundRules::Naming::keeps); });
    grouped_.report(diagnostics_);
    return said_.empty();
  }

 private:
  void refuse(const Error& error) {
    if (said_.insert(error.what()).second) diagnostics_.record(error);
  }

  template <typename Work>
  void attempt(const std::string& place, Work work) {
    try {
      work();
    } catch (const Error& error) {
      refuse(at_place(place, error));
    }
  }

  void check_table(const SourceTable& table) {
    const BoundRules bound(rules_, std::make_shared<const TableSchema>(table.schema), table.aliases,
                           BoundRules::Naming::keeps);
    if (const std::string map = describe_map(bound); !map.empty()) diagnostics_.rule(map);
    const TablePlan& plan = bound.plan();
    for (const size_t column : bound.needs_old()) {
      if (table.schema.before_image != BeforeImage::key && std::ranges::count(table.unlisted, column) == 0) {
        continue;
      }
      throw usage_error(
          fmt::format("{}: the rules need the old values of \"{}\" in {}, which the log will not carry",
                      place_of(plan), table.schema.columns[column].name, table.schema.name.to_string()),
          fmt::format("in [capture.{}], list it in before_image, write \"all\", or remove before_image",
                      source_.capture));
    }
    require_maps_of_parents(table, plan);
    const TableSchema& mapped = *bound.schema();
    const auto names_of = [](const TableSchema& schema) {
      return join(schema.key, ", ", [&](size_t column) { return schema.columns[column].name; });
    };
    if (table.is_versioned && (bound.columns().has_new_key() || names_of(mapped) != names_of(table.schema))) {
      throw usage_error(fmt::format("{}: the rows of {} have versions, so its key cannot be mapped",
                                    place_of(plan), table.schema.name.to_string()),
                        "leave the key as it is, or resolve conflicts by another method");
    }
    if (mapped.key.empty() && !table.schema.key.empty()) {
      grouped_.note(table, "the map leaves {} without a key, so rows are found by all their values",
                    "name one with key = [...]");
    }
    if (!plan.keeps_subset()) {
      grouped_.note(
          table,
          "rules or handlers can make {} differ from the source: compare reports that, and repair refuses");
    }
    if (plan.target() != table.schema.name || !bound.columns().is_identity()) {
      grouped_.note(
          table,
          "the triggers of {}, and the views that read them, are not carried over through a map, nor is "
          "anything that needs a dropped or set column; a function that uses an old name will fail");
    }
  }

  // An inheriting table's rows show in its parent, so they must not bypass the parent's masks.
  void require_maps_of_parents(const SourceTable& table, const TablePlan& plan) const {
    for (const TableName& parent : table.parents) {
      const TablePlan above = rules_.plan_for(parent, plain_aliases(parent));
      for (const CompiledMap* map : above.maps()) {
        if (std::ranges::count(plan.maps(), map) > 0) continue;
        throw usage_error(fmt::format("{}: {} inherits from {}, and only that is mapped", map->written.place,
                                      table.schema.name.to_string(), parent.to_string()),
                          "let the map's pattern match both, or exclude the one that inherits");
      }
    }
  }

  static std::string place_of(const TablePlan& plan) {
    for (const auto* some : {&plan.include(), &plan.exclude(), &plan.queues(), &plan.handlers()}) {
      for (const CompiledRule* rule : *some) {
        if (rule->where) return rule->written.where.value().place;
      }
    }
    return plan.is_mapped() ? plan.maps().front()->written.place : "";
  }

  // A pattern must match a table: a mistyped one would silently let data out unfiltered or unmasked.
  void require_tables(const TablePattern& pattern) const {
    const auto has_matched = [&](const auto& table) {
      return pattern.matches({{table.second.qualified.begin(), table.second.qualified.end()},
                              {table.second.bare.begin(), table.second.bare.end()}});
    };
    if (!source_.is_complete || !source_.unsteady.empty() ||
        std::ranges::any_of(rules_.renames().tables, has_matched)) {
      return;
    }
    TableFilter({pattern.text()}, {}).require_matches(aliases_of(source_.tables));
  }

  void check_rule(const CompiledRule& rule) const {
    const bool is_only_about_ddl = rule.names_ddl() && !rule.covers_rows();
    if (rule.table && !rule.written.tests_only_table() && !is_only_about_ddl) require_tables(*rule.table);
    for (const std::string& origin : rule.written.origins.value_or(std::vector<std::string>())) {
      if (std::ranges::none_of(config_.captures, [&](const CaptureConfig& capture) {
            return capture.database.name == origin;
          })) {
        diagnostics_.notice(fmt::format("{}: no capture of this config reads a database named {}",
                                        rule.written.place, origin),
                            "an origin is a database's name, or else the id of the capture that reads it");
      }
    }
    const std::vector<std::string>& captured = config_.capture(source_.capture).tags;
    for (const std::string& tag : rule.written.tags.value_or(std::vector<std::string>())) {
      if (tag.empty() ||
          (tag == "*" ? !captured.empty()
                      : std::ranges::count(captured, tag) + std::ranges::count(captured, "*") > 0)) {
        continue;
      }
      diagnostics_.notice(
          fmt::format("{}: transactions tagged \"{}\" never reach the trail", rule.written.place, tag),
          fmt::format("list it in tags, in [capture.{}]", source_.capture));
    }
  }

  void check_map(const CompiledMap& map) const {
    const MapRule& written = map.written;
    std::set<std::string> columns;
    std::set<std::string> results;
    bool has_tables = false;
    for (const SourceTable& table : source_.tables) {
      const TablePlan plan = rules_.plan_for(table.schema.name, table.aliases);
      if (std::ranges::count(plan.maps(), &map) == 0) continue;
      if (source_.unsteady.contains(table.schema.name)) return;
      has_tables = true;
      std::vector<std::string> names = table.schema.generated;
      for (const Column& column : table.schema.columns) names.push_back(column.name);
      for (const std::string& name : names) {
        for (const std::string& known : plan.names_of(name)) columns.insert(known);
        if (const auto result = plan.mapping_of(name).name) results.insert(*result);
      }
      for (const Setting* setting : plan.additions(names)) results.insert(setting->column);
    }
    // A map that changes no columns may be meant to rename a sequence.
    const bool may_be_for_sequence = written.drop.empty() && written.keep.empty() && written.rename.empty() &&
                                     written.set.empty() && written.types.empty() &&
                                     std::ranges::any_of(source_.sequences, [&](const TableAliases& aliases) {
                                       return map.table.matches(aliases);
                                     });
    if (!has_tables) return may_be_for_sequence ? void() : require_tables(map.table);
    std::vector<std::string> patterns = written.drop;
    std::ranges::copy(written.keep, std::back_inserter(patterns));
    for (const auto& [pattern, name] : written.rename) patterns.push_back(pattern);
    for (const std::string& pattern : patterns) require_column(pattern, columns, map);
    results.merge(columns);
    for (const auto* named : {&written.set, &written.types}) {
      for (const auto& [column, text] : *named) require_column(TablePattern::only(column), results, map);
    }
  }

  static void require_column(const std::string& pattern, const std::set<std::string>& columns,
                             const CompiledMap& map) {
    const std::vector<TablePattern> patterns = {TablePattern(pattern)};
    if (std::ranges::any_of(
            columns, [&](const std::string& column) { return any_matches_column(patterns, column); })) {
      return;
    }
    const auto likely = closest_match(pattern, {columns.begin(), columns.end()});
    throw usage_error(fmt::format(R"("{}" matches no column of "{}")", pattern, map.table.text()),
                      likely ? fmt::format("did you mean \"{}\"?", *likely) : "correct or remove it");
  }

  const Config& config_;
  const RuleSet& rules_;
  const RuledSource& source_;
  Diagnostics& diagnostics_;
  GroupedDiagnostics grouped_;
  std::set<std::string> said_;
};

}  // namespace

std::vector<TableAliases> sequence_aliases(const std::vector<Definition>& sequences) {
  std::vector<TableAliases> aliases;
  for (const Definition& sequence : sequences) aliases.push_back(plain_aliases(sequence.name));
  return aliases;
}

bool is_as_captured(const TableSchema& stored, const CapturedTable& captured) {
  TableSchema known = captured.stored_schema();
  known.before_image = stored.before_image;
  return known == stored;
}

std::set<TableName> tables_changed_after(std::optional<Position> position, const Manifest& manifest,
                                         const std::vector<SourceTable>& stored) {
  std::set<TableName> changed;
  std::set<TableName> names;
  for (const SourceTable& table : stored) names.insert(table.schema.name);
  const bool may_have_renames = std::ranges::any_of(manifest.tables, [&](const CapturedTable& table) {
    return !names.contains(table.stored_schema().name);
  });
  for (const SourceTable& table : position ? std::span(stored) : std::span<const SourceTable>()) {
    const CapturedTable* known = manifest.find_stored(0, table.schema.name);
    if (known == nullptr ? may_have_renames
                         : !is_as_captured(table.schema, *known) || position < known->as_of) {
      changed.insert(table.schema.name);
    }
  }
  return changed;
}

void list_rules(const StageRules& rules, Diagnostics& diagnostics) {
  for (const Rule& rule : rules.exclude) diagnostics.rule("exclude " + rule.describe());
  for (const Rule& rule : rules.include) diagnostics.rule("include " + rule.describe());
  for (const HandlerRule& handler : rules.handlers) {
    diagnostics.rule(fmt::format("handle {} with {}", handler.rule.describe(), handler.name()));
  }
}

bool check_rules(const Config& config, const RuleSet& rules, const RuledSource& source,
                 Diagnostics& diagnostics) {
  return rules.is_plain() || RulesCheck(config, rules, source, diagnostics).run();
}

void check_handlers(const Setup& setup, const ApplyConfig& apply, Target& target, Diagnostics& diagnostics) {
  for (const auto& [handler, script] : handlers_of(setup, apply)) {
    try {
      if (handler.lua_path.empty()) {
        target.executor().check_procedure(handler.procedure);
      } else {
        const LuaScript loaded(handler, script, system_clock(), {});
      }
    } catch (const Error& error) {
      diagnostics.record(
          {error.kind(), fmt::format("{}: {}", handler.rule.place, error.what()), error.fix()});
    }
  }
  const auto reads_target = [&](const CaptureConfig& capture) {
    return capture.database.name == apply.database.name;
  };
  for (const auto* rules : {&apply.rules.include, &apply.rules.exclude}) {
    for (const Rule& rule : *rules) {
      if (rule.queue.empty() || std::ranges::any_of(setup.config().captures, reads_target)) continue;
      diagnostics.record(
          usage_error(fmt::format("{}: an apply enqueues on its target, and no capture reads {}", rule.place,
                                  apply.database.name),
                      "add one, or move the rule to the capture"));
    }
  }
}

}  // namespace tandem
