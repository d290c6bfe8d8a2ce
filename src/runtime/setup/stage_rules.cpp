#include "runtime/setup/stage_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "runtime/setup/engines.h"

namespace tandem {
namespace {

constexpr uint64_t largest_script_bytes = mebibyte;

// Maps capture ids to database names. Lazy, since a capture may get its id after the rules are built.
class DatabaseNames {
 public:
  explicit DatabaseNames(const Setup& setup) : setup_(setup) {}

  std::string of(const std::string& capture_id) {
    const std::lock_guard lock(mutex_);
    if (const auto known = names_.find(capture_id); known != names_.end()) return known->second;
    for (const CaptureConfig& capture : setup_.config().captures) {
      if (const auto identity = setup_.stage(capture.name).identity()) {
        names_[identity->id] = capture.database.name;
      }
    }
    return names_.try_emplace(capture_id, capture_id).first->second;
  }

 private:
  const Setup& setup_;
  std::mutex mutex_;
  std::map<std::string, std::string> names_;
};

Manifest manifest_of(const Setup& setup, const std::string& trail) {
  return setup.trail(trail).read_manifest().value_or(Manifest());
}

}  // namespace

RuleSet rules_of(const Setup& setup, const std::string& trail, const StageRules& rules, Renames renames) {
  const DatabaseConfig& source = setup.config().capture(trail).database;
  // The URL may be unresolved for lack of a password, which reading a trail must not require.
  const auto* url = std::get_if<DatabaseUrl>(&source.url_or_error);
  const auto received = setup.read_trail_source(trail);
  const DatabaseUrl distant{received ? received->engine : ""};
  if (received) url = &distant;
  return {rules,
          {source.name, url == nullptr ? Typing::of_columns : engine_for(*url).typing,
           std::bind_front(&DatabaseNames::of, std::make_shared<DatabaseNames>(setup))},
          std::move(renames)};
}

RuleSet rules_of(const Setup& setup, const CaptureConfig& capture) {
  return rules_of(setup, capture.name, capture.rules,
                  Renames::decode(setup.stage(capture.name).read_renames()));
}

RuleSet rules_of(const Setup& setup, const TrailUse& apply) {
  return rules_of(setup, apply.trail, apply.rules, Renames::decode(setup.stage(apply.name).read_renames()));
}

RuleChain rule_chain_of(const Setup& setup, const TrailUse& apply) {
  return {rules_of(setup, setup.config().capture(apply.trail)), rules_of(setup, apply)};
}

std::vector<HandlerSource> handlers_of(const Setup& setup, const ApplyConfig& apply) {
  std::vector<HandlerSource> sources;
  for (const HandlerRule& handler : apply.rules.handlers) {
    HandlerSource& source = sources.emplace_back(HandlerSource{handler});
    if (handler.lua_path.empty()) continue;
    try {
      const auto file = setup.files().open_to_read(handler.lua_path);
      if (!file) {
        throw usage_error("there is no file " + handler.lua_path,
                          "correct the path, which starts from the config's folder");
      }
      source.script = file->read(0, largest_script_bytes + 1);
      if (source.script.size() > largest_script_bytes) {
        throw usage_error(fmt::format("{} is larger than {}, the limit for a script", handler.lua_path,
                                      format_size(largest_script_bytes)));
      }
      if (source.script.find('\0') != std::string::npos) {
        throw usage_error(handler.lua_path + " is saved as UTF-16, or is not text", "save it as UTF-8");
      }
    } catch (const Error& error) {
      throw at_place(handler.rule.place, error);
    }
  }
  return sources;
}

Remap remap_for(const Setup& setup, const std::string& capture) {
  return engine_for(setup.source_of(capture)).remap;
}

SourceTable mapped_table(const RuleSet& rules, SourceTable table, BoundRules::Naming naming) {
  if (!rules.has_maps()) return table;
  const BoundRules bound(rules, std::make_shared<const TableSchema>(table.schema), table.aliases, naming);
  if (naming == BoundRules::Naming::renames) {
    table.aliases = rules.aliases_after(table.schema.name, table.aliases);
  }
  table.schema = *bound.schema();
  const std::vector<size_t> unlisted = std::exchange(table.unlisted, {});
  for (size_t column = 0; column < table.schema.columns.size(); ++column) {
    const std::set<size_t>& inputs = bound.columns().inputs_of(column);
    if (std::ranges::find_first_of(inputs, unlisted) != inputs.end()) table.unlisted.push_back(column);
  }
  return table;
}

SourceTable mapped_if_fit(const RuleSet& rules, SourceTable table, BoundRules::Naming naming) {
  try {
    return mapped_table(rules, table, naming);
  } catch (const Error&) {
    if (naming == BoundRules::Naming::keeps) return table;
    const TableName name = std::exchange(table.schema.name, rules.name_of(table.schema.name, table.aliases));
    table.aliases = rules.aliases_after(name, table.aliases);
    return table;
  }
}

Outliner outliner_of(const Setup& setup, const ApplyConfig& apply, BoundRules::Naming naming) {
  std::map<TableName, TableAliases> aliases;
  for (const CapturedTable& table : manifest_of(setup, apply.trail).tables) {
    aliases[table.schema.name] = table.aliases;
  }
  return {rules_of(setup, apply), std::move(aliases), naming};
}

Outliner outliner_of(const Setup& setup, const CaptureConfig& capture) {
  std::map<TableName, TableAliases> aliases;
  for (const CapturedTable& table : manifest_of(setup, capture.name).tables) {
    aliases[table.stored_schema().name] = table.stored_aliases();
  }
  return {rules_of(setup, capture), std::move(aliases), BoundRules::Naming::renames};
}

DefinitionChain::DefinitionChain(const Setup& setup, const TrailUse& apply)
    : rules_(rule_chain_of(setup, apply)),
      capture_(rules_.capture, remap_for(setup, apply.trail)),
      apply_(rules_.apply, remap_for(setup, apply.trail)) {
  if (!has_maps()) return;
  manifest_ = manifest_of(setup, apply.trail);
  const TableFilter filter = filter_for(apply.tables);
  std::set<TableName> targets;
  for (const CapturedTable& table : manifest_.tables) {
    capture_.know(table.stored_schema(), table.stored_aliases());
    if (!filter.selects(table.aliases)) continue;
    apply_.know(table.schema, table.aliases);
    const TableName target = rules_.apply.name_of(table.schema.name, table.aliases);
    if (!targets.insert(target).second) apply_.set_merged(target);
  }
}

void DefinitionChain::know_partitioned(const std::vector<Definition>& objects) {
  for (const Definition& whole : objects) {
    const auto is_its_partition = [&](const CapturedTable& table) {
      return std::ranges::count(table.stored_aliases().qualified, whole.table.to_string()) > 0;
    };
    if (whole.kind != ObjectKind::table || whole.has_logged_rows) continue;
    const auto partition = std::ranges::find_if(manifest_.tables, is_its_partition);
    if (partition == manifest_.tables.end()) continue;
    TableSchema stored = partition->stored_schema();
    TableSchema logged = partition->schema;
    stored.name = whole.table;
    logged.name = rules_.capture.name_of(whole.table, whole.aliases);
    capture_.know(stored, whole.aliases);
    apply_.know(logged, rules_.capture.aliases_after(whole.table, whole.aliases));
  }
}

std::vector<Definition> DefinitionChain::map(const Definition& object) const {
  std::vector<Definition> mapped;
  for (const Definition& logged : capture_.map(object)) {
    std::ranges::move(apply_.map(logged), std::back_inserter(mapped));
  }
  return mapped;
}

}  // namespace tandem
