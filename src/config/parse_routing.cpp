#include "config/parse_routing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/file_system.h"
#include "base/text.h"
#include "config/parse_rules.h"
#include "model/definition.h"
#include "model/message.h"

namespace tandem {
namespace {

const std::vector<std::string> test_keys = {"table", "topic", "tag", "origin", "where"};
const std::vector<std::string> call_keys = {"on", "lua", "procedure", "time_limit", "memory_limit"};
const std::vector<std::string> map_keys = {"to", "rename", "drop", "keep", "set", "types", "key", "merge_by"};

std::vector<std::string> joined(std::vector<std::string> keys, const std::vector<std::string>& more) {
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

std::vector<std::string> read_operations(const Section& section, const std::string& key,
                                         const std::vector<std::string>& more) {
  const std::vector<std::string> usual =
      joined({"insert", "update", "delete", "truncate", "ddl", "message"}, more);
  std::vector<std::string> known = usual;
  for (const std::string action : {"create", "alter", "drop"}) {
    known.push_back(action);
    for (auto kind = static_cast<uint8_t>(ObjectKind::schema);
         kind <= static_cast<uint8_t>(ObjectKind::object); ++kind) {
      known.push_back(fmt::format("{} {}", action, name_of(static_cast<ObjectKind>(kind))));
    }
  }
  std::vector<std::string> operations = section.texts(key);
  section.require(!section.has(key) || !operations.empty(), key, key + " is empty",
                  "list some, or remove the key");
  for (std::string& operation : operations) {
    operation = ascii_lower(operation);
    if (operation == "add column") operation = "create column";
    const auto likely = closest_match(operation, known);
    section.require(
        std::ranges::count(known, operation) > 0, key, fmt::format("{} cannot be \"{}\"", key, operation),
        likely ? fmt::format("did you mean \"{}\"?", *likely)
               : fmt::format("write some of {}, or a kind of schema change such as \"drop table\"",
                             join(usual, ", ")));
  }
  return operations;
}

Rule read_tests(const Section& section, std::vector<std::string> operations) {
  Rule rule{section.text("table"), section.text("topic"), std::move(operations)};
  for (const auto& [key, list] : {std::pair{"tag", &rule.tags}, {"origin", &rule.origins}}) {
    if (section.has(key)) *list = section.texts(key);
    section.require(!*list || !(*list)->empty(), key, fmt::format("{} is empty", key),
                    "list some, or remove the key");
  }
  rule.where = section.written("where");
  rule.place = section.place("");
  const auto messages = std::ranges::count(rule.operations, "message");
  section.require(!rule.table || (!rule.topic && messages == 0), "table", "a message belongs to no table",
                  "write one rule for tables, and another with topic");
  section.require(!rule.topic || messages == std::ssize(rule.operations), "topic",
                  "only messages have a topic", "remove it, or the other operations");
  return rule;
}

class RoutingReader {
 public:
  RoutingReader(RoutedStage kind, std::string folder) : kind_(kind), folder_(std::move(folder)) {}

  StageRules read(const Section& stage) {
    for (const std::string& pattern : stage.texts("tables")) {
      rules_.include.push_back({.table = pattern, .place = stage.place("tables")});
    }
    for (const Section& rule : stage.listed_sections("include", R"([{ table = "public.orders" }])")) {
      rules_.include.push_back(read_rule(rule, true));
    }
    for (const Rule& rule : rules_.include) {
      const std::string table = rule.table.value_or("*");
      stage.require(!mapped_by_rules_.contains(table) ||
                        std::ranges::count(rules_.include, rule.table, &Rule::table) == 1,
                    "include", "a rule's map would also change the rows that another rule lets through",
                    "make it a map of the stage, or give each rule an apply of its own");
    }
    for (const Section& rule : stage.listed_sections("exclude", R"([{ table = "public.audit_*" }])")) {
      rules_.exclude.push_back(read_rule(rule, false));
    }
    for (const std::string key : {"tables", "include"}) {
      stage.require(!stage.has(key) || !rules_.include.empty(), key, key + " is empty",
                    "list some tables, or remove the key to take them all");
    }
    for (const Section& map :
         stage.listed_sections("map", R"([{ table = "public.orders", to = "eu_orders" }])")) {
      map.allow_only(joined({"table"}, map_keys));
      rules_.maps.push_back(read_map(map, map.required_text("table", "public.orders")));
    }
    for (const Section& handler :
         stage.listed_sections("handler", R"([{ table = "public.orders", lua = "orders.lua" }])")) {
      handler.allow_only(joined(test_keys, call_keys));
      rules_.handlers.push_back(
          read_handler(handler, read_tests(handler, read_operations(handler, "on", {"conflict", "error"}))));
    }
    return std::move(rules_);
  }

 private:
  Rule read_rule(const Section& section, bool includes) {
    std::vector<std::string> keys = joined(test_keys, {"operation"});
    if (kind_ != RoutedStage::subscriber && kind_ != RoutedStage::publish) keys.emplace_back("queue");
    if (includes) keys.emplace_back("map");
    if (includes && kind_ == RoutedStage::apply) keys.emplace_back("handler");
    section.allow_only(keys);
    Rule rule = read_tests(section, read_operations(section, "operation", {}));
    section.require(rule.table || !rule.tests_only_table(), "", "this rule tests nothing",
                    R"(add table = "public.orders")");
    rule.queue = section.text("queue").value_or("");
    section.require(
        !section.has("queue") ||
            (!rule.queue.empty() && rule.queue.size() <= longest_topic_bytes && rule.is_about_tables()),
        "queue",
        fmt::format("queue takes a topic of 1 to {} bytes, in a rule about tables", longest_topic_bytes),
        "correct or remove it");
    if (const auto map = section.child("map", R"({ to = "eu_orders" })")) {
      map->allow_only(map_keys);
      // A table has one shape, whichever rule lets a row through.
      section.require(mapped_by_rules_.insert(rule.table.value_or("*")).second, "map",
                      "two rules give the same table different maps",
                      "give each target table an apply of its own, on the same trail");
      rules_.maps.push_back(read_map(*map, rule.table.value_or("*")));
    }
    if (const auto handler = section.child("handler", R"({ lua = "orders.lua" })")) {
      handler->allow_only(call_keys);
      Rule tests = rule;
      if (handler->has("on")) tests.operations = read_operations(*handler, "on", {"conflict", "error"});
      rules_.handlers.push_back(read_handler(*handler, std::move(tests)));
    }
    return rule;
  }

  MapRule read_map(const Section& section, std::string table) const {
    MapRule map = read_map_rule(section, std::move(table));
    map.set = section.written_pairs("set", R"x({ email = "lower(email)" })x");
    map.types = section.written_pairs("types", R"x({ amount = "decimal(12,2)" })x");
    map.key = column_names(section, "key");
    map.merge_by = column_names(section, "merge_by");
    section.require(map.merge_by.empty() || kind_ == RoutedStage::apply, "merge_by",
                    "only an apply merges tables", "move it to the apply's map");
    return map;
  }

  HandlerRule read_handler(const Section& section, Rule tests) const {
    section.require(section.has("lua") != section.has("procedure"), "",
                    "a handler needs either lua or procedure",
                    R"(write lua = "handler.lua" or procedure = "schema.name")");
    if (tests.operations.empty()) {
      tests.operations = tests.topic ? std::vector<std::string>{"message"}
                                     : std::vector<std::string>{"insert", "update", "delete"};
    }
    tests.queue.clear();
    HandlerRule handler{.rule = std::move(tests), .procedure = section.text("procedure").value_or("")};
    if (const auto path = section.text("lua")) handler.lua_path = absolute_path(*path, folder_);
    for (const std::string key : {"time_limit", "memory_limit"}) {
      section.require(!section.has(key) || section.has("lua"), key, key + " is for Lua", "remove it");
    }
    handler.time_limit = section.duration("time_limit", 1ms).value_or(handler.time_limit);
    handler.memory_limit_bytes = section.size("memory_limit", mebibyte).value_or(handler.memory_limit_bytes);
    return handler;
  }

  RoutedStage kind_;
  std::string folder_;
  StageRules rules_;
  std::set<std::string> mapped_by_rules_;
};

TableRules tables_of(const StageRules& rules) {
  TableRules tables{.takes_none = !rules.include.empty() &&
                                  std::ranges::none_of(rules.include, &Rule::is_about_tables)};
  bool takes_any = false;
  for (const Rule& rule : rules.include) {
    if (rule.table) tables.include.push_back(*rule.table);
    takes_any = takes_any || (!rule.table && rule.is_about_tables());
  }
  if (takes_any && !tables.include.empty()) tables.include.emplace_back("*");
  for (const Rule& rule : rules.exclude) {
    if (rule.tests_only_table() && rule.queue.empty()) tables.exclude.push_back(rule.table.value_or("*"));
  }
  return tables;
}

}  // namespace

Routing subscriber_routing(StageRules rules) {
  if (rules.include.empty()) rules.include.push_back({.topic = "*"});
  if (std::ranges::all_of(rules.include, [](const Rule& rule) { return rule.table.has_value(); })) {
    rules.exclude.push_back({.topic = "*"});
  }
  return {tables_of(rules), std::move(rules)};
}

Routing read_routing(const Section& stage, RoutedStage kind, std::shared_ptr<const RuleContext> context,
                     const std::string& folder) {
  StageRules rules = RoutingReader(kind, folder).read(stage);
  rules.context = std::move(context);
  if (kind == RoutedStage::subscriber) return subscriber_routing(std::move(rules));
  return {tables_of(rules), std::move(rules)};
}

}  // namespace tandem
