#pragma once

#include <functional>

#include "model/change.h"
#include "model/schema_change.h"
#include "rules/expression/syntax.h"
#include "rules/table_map.h"

// A stage's rules with their patterns and expressions parsed. Each constructor throws a usage error that
// starts with the place of the mistake.

namespace tandem {

struct CompiledRule {
  CompiledRule(const Rule& rule, const RuleContext& context);

  bool covers(const TableAliases& aliases) const {
    return written.is_about_tables() && (!table || table->matches(aliases));
  }
  bool covers(const Alteration& alteration) const;
  // Whether the rule matches that alteration of `change`. The tag and the origin are not tested.
  bool matches(const Alteration& alteration, const SchemaChange& change) const;
  bool covers_messages() const;
  bool covers_rows() const;
  bool names_ddl() const;
  // Whether the rule tests the operation, the tag or the origin.
  bool tests_change_context() const { return !written.operations.empty() || written.tags || written.origins; }
  bool has_operation(std::string_view operation) const;
  bool has_provenance(const std::string& tag, std::string_view origin) const;
  // The parts of its condition between the outermost ANDs.
  std::vector<const Syntax*> conjuncts() const;

  Rule written;
  std::optional<TablePattern> table;
  std::optional<TablePattern> topic;
  std::optional<Syntax> where;
};

struct Setting {
  std::string column;
  Syntax value;
  std::string place;
};

struct CompiledMap {
  CompiledMap(const MapRule& rule, const RuleContext& context);

  MapRule written;
  TablePattern table;
  std::vector<TablePattern> drop;
  std::vector<TablePattern> keep;
  std::vector<Setting> settings;
  std::map<std::string, SqlType> types;
};

// What rules need to know of the stage's place in the setup.
struct RuleSite {
  std::string source_database;
  Typing typing = Typing::of_columns;
  // The database that the capture with this id reads. Thread-safe.
  std::function<std::string(const std::string&)> database_of;
};

struct CompiledRules {
  CompiledRules(const StageRules& rules, RuleSite place);

  std::string origin_of(const Provenance& provenance) const {
    return provenance.is_forwarded() ? site.database_of(provenance.origin) : site.source_database;
  }

  std::shared_ptr<const RuleContext> context;
  RuleSite site;
  std::vector<CompiledRule> include;
  // Without the rules that only leave tables out, which TableFilter handles.
  std::vector<CompiledRule> exclude;
  // In the same order as StageRules::handlers.
  std::vector<CompiledRule> handlers;
  std::vector<CompiledMap> maps;
  TableMap names;
};

}  // namespace tandem
