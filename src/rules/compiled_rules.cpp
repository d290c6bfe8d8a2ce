#include "rules/compiled_rules.h"

#include <algorithm>

#include <fmt/format.h>
#include "base/text.h"

namespace tandem {
namespace {

template <typename Make>
auto made_at(const std::string& place, Make make) {
  try {
    return make();
  } catch (const Error& error) {
    throw at_place(place, error);
  }
}

bool is_ddl(const std::string& operation) {
  const std::string_view action = std::string_view(operation).substr(0, operation.find(' '));
  return action == "ddl" || action == "create" || action == "alter" || action == "drop";
}

// The operations that match an alteration, such as "ddl", "drop" and "drop table". The parts of a table that
// is created or dropped count as the table, and those of a new column as the column.
std::vector<std::string> ddl_names_of(const Alteration& alteration, const SchemaChange& change) {
  const Definition& object = alteration.latest();
  const Alteration* whole = &alteration;
  for (const Alteration& other : change.alterations) {
    if (other.action() == "alter" || !object.belongs_to_table() || other.latest().table != object.table) {
      continue;
    }
    const bool is_its_column =
        other.kind() == ObjectKind::column && !other.before && other.latest().part == object.part;
    if (other.action() != alteration.action() || whole->kind() == ObjectKind::table) continue;
    if (other.kind() == ObjectKind::table || is_its_column) whole = &other;
  }
  std::vector<std::string> names = {"ddl"};
  const auto add = [&](std::string_view action, ObjectKind kind) {
    names.insert(names.end(), {std::string(action), fmt::format("{} {}", action, name_of(kind))});
  };
  add(whole->action(), whole->kind());
  if (whole->kind() != ObjectKind::table || whole->action() != "alter") return names;
  // Some engines describe a table as one object, so column changes must be inferred from its facts.
  const size_t before = whole->earliest().facts_under("column.").size();
  const size_t after = whole->latest().facts_under("column.").size();
  if (before != after) add(before < after ? "create" : "drop", ObjectKind::column);
  if (!whole->renamed_columns().empty()) add("alter", ObjectKind::column);
  return names;
}

}  // namespace

CompiledRule::CompiledRule(const Rule& rule, const RuleContext& context) : written(rule) {
  if (rule.table) table = made_at(rule.place, [&] { return TablePattern(*rule.table); });
  if (rule.topic) topic = made_at(rule.place, [&] { return TablePattern(*rule.topic); });
  if (rule.where) where = Syntax::parse(*rule.where, context);
}

bool CompiledRule::covers(const Alteration& alteration) const {
  const auto covers_object = [&](const Definition& object) {
    return covers(object.belongs_to_table() ? object.aliases : plain_aliases(object.name));
  };
  return covers_object(alteration.earliest()) || covers_object(alteration.latest());
}

// A rule that names no DDL operation matches only if it tests a tag or an origin, and has no `where`.
bool CompiledRule::matches(const Alteration& alteration, const SchemaChange& change) const {
  const bool tests_only_provenance = written.operations.empty() && !where && tests_change_context();
  return (names_ddl() || tests_only_provenance) && covers(alteration) &&
         std::ranges::any_of(ddl_names_of(alteration, change),
                             [&](const std::string& name) { return has_operation(name); });
}

bool CompiledRule::covers_messages() const {
  return !table && has_operation("message") && (topic || !where || !written.operations.empty());
}

bool CompiledRule::covers_rows() const {
  const auto is_about_rows = [](const std::string& operation) {
    return !is_ddl(operation) && operation != "message";
  };
  return written.operations.empty() || std::ranges::any_of(written.operations, is_about_rows);
}

bool CompiledRule::names_ddl() const { return std::ranges::any_of(written.operations, is_ddl); }

bool CompiledRule::has_operation(std::string_view operation) const {
  return written.operations.empty() ||
         std::ranges::find(written.operations, operation) != written.operations.end();
}

bool CompiledRule::has_provenance(const std::string& tag, std::string_view origin) const {
  const auto is_its_tag = [&](const std::string& wanted) {
    return wanted == "*" ? !tag.empty() : wanted == tag;
  };
  return (!written.tags || std::ranges::any_of(*written.tags, is_its_tag)) &&
         (!written.origins || std::ranges::count(*written.origins, origin) > 0);
}

std::vector<const Syntax*> CompiledRule::conjuncts() const {
  if (!where) return {};
  if (where->kind != Syntax::Kind::operation || where->text != "and") return {&*where};
  std::vector<const Syntax*> parts;
  for (const Syntax& part : where->arguments) parts.push_back(&part);
  return parts;
}

CompiledMap::CompiledMap(const MapRule& rule, const RuleContext& context)
    : written(rule),
      table(rule.table),
      drop(rule.drop.begin(), rule.drop.end()),
      keep(rule.keep.begin(), rule.keep.end()) {
  for (const auto& [column, value] : rule.set) {
    settings.push_back({column, Syntax::parse(value, context), value.place});
  }
  for (const auto& [column, type] : rule.types) types[column] = Syntax::parse_type(type);
}

CompiledRules::CompiledRules(const StageRules& rules, RuleSite place)
    : context(rules.context), site(std::move(place)) {
  for (const Rule& rule : rules.include) include.emplace_back(rule, *context);
  for (const Rule& rule : rules.exclude) {
    if (!rule.tests_only_table() || !rule.queue.empty()) exclude.emplace_back(rule, *context);
  }
  for (const HandlerRule& handler : rules.handlers) handlers.emplace_back(handler.rule, *context);
  for (const MapRule& rule : rules.maps) {
    made_at(rule.place, [&] { return TableMap({rule}); });
    maps.emplace_back(rule, *context);
  }
  names = TableMap(rules.maps);
}

}  // namespace tandem
