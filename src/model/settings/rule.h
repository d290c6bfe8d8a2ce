// model/settings/ has the settings that layers beside config/ need too: rules, addresses and event formats.
// They are plain data, which config/ fills in. Start here, with StageRules.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "model/settings/map_rule.h"

// A stage's rules as the config has them; see docs/rules.md.

namespace tandem {

// Selects changes, for an include, an exclude or a handler. A test that is not set matches everything.
struct Rule {
  bool is_about_tables() const { return !topic && operations != std::vector<std::string>{"message"}; }
  bool tests_only_table() const {
    return is_about_tables() && operations.empty() && !tags && !origins && !where;
  }
  // As it could be written in the config.
  std::string describe() const;

  // Patterns.
  std::optional<std::string> table;
  std::optional<std::string> topic;
  std::vector<std::string> operations;
  // "" matches a change without a tag, and "*" a change with any tag.
  std::optional<std::vector<std::string>> tags;
  std::optional<std::vector<std::string>> origins;
  std::optional<ConfigExpression> where;
  // The topic under which each change that it matches is also sent as a message.
  std::string queue;
  std::string place;
};

struct HandlerRule {
  // For messages.
  const std::string& name() const { return lua_path.empty() ? procedure : lua_path; }

  // The rule's operations are the events to handle, which may include "conflict" and "error".
  Rule rule;
  // Exactly one of these two is set.
  std::string lua_path;
  std::string procedure;
  Duration time_limit = 5s;
  uint64_t memory_limit_bytes = 256 * mebibyte;
};

struct Literal {
  enum class Kind { text, number, boolean };

  Kind kind = Kind::text;
  std::string text;
};

struct Lookup {
  std::unordered_map<std::string, std::string> values;
  uint64_t digest = 0;
};

// What expressions can read beside a change.
struct RuleContext {
  // A variable whose environment variable is unset holds an error, which only a command that uses it throws.
  std::map<std::string, std::variant<std::vector<Literal>, Error>> variables;
  std::map<std::string, Lookup> lookups;
};

struct StageRules {
  // Whether any include or exclude rule tests more than the table's name.
  bool has_conditions() const {
    return !std::ranges::all_of(include, &Rule::tests_only_table) ||
           !std::ranges::all_of(exclude, &Rule::tests_only_table);
  }

  std::vector<Rule> include;
  std::vector<Rule> exclude;
  std::vector<MapRule> maps;
  std::vector<HandlerRule> handlers;
  std::shared_ptr<const RuleContext> context = std::make_shared<RuleContext>();
};

}  // namespace tandem
