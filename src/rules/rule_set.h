// rules/ filters and maps changes, rows and definitions, and runs Lua handlers. A RuleSet has a stage's
// rules, a TablePlan those for one table, and BoundRules (bound_rules.h) applies them to one schema of that
// table.
#pragma once

#include <memory>

#include "model/schema_change.h"
#include "rules/compiled_rules.h"
#include "rules/renames.h"

namespace tandem {

// Whether the rule tests the "occasion" of a write (its operation, transaction or old values), not only the
// row.
bool tests_change_context(const CompiledRule* rule);

// What a stage's rules say about one table, whatever its columns.
class TablePlan {
 public:
  struct ColumnPlan {
    // Nothing if the column is left out.
    std::optional<std::string> name;
    const Setting* setting = nullptr;
    const SqlType* type = nullptr;
  };

  TablePlan(std::shared_ptr<const CompiledRules> rules, TableName table, const TableAliases& aliases,
            Renames::Table earlier);

  const CompiledRules& rules() const { return *rules_; }
  const TableName& target() const { return target_; }
  // The table's present and earlier names.
  const TableAliases& all_names() const { return all_names_; }
  bool is_mapped() const { return !maps_.empty(); }
  bool has_rules() const { return is_mapped() || !include_.empty() || !exclude_.empty(); }
  const std::vector<const CompiledMap*>& maps() const { return maps_; }
  // Empty if all its changes are included.
  const std::vector<const CompiledRule*>& include() const { return include_; }
  const std::vector<const CompiledRule*>& exclude() const { return exclude_; }
  const std::vector<const CompiledRule*>& queues() const { return queues_; }
  const std::vector<const CompiledRule*>& handlers() const { return handlers_; }

  ColumnPlan mapping_of(const std::string& column) const;
  // The `set` entries that apply to none of `columns`, and therefore each add a column.
  std::vector<const Setting*> additions(const std::vector<std::string>& columns) const;
  const SqlType* type_of(const std::string& new_name) const;
  // That list, such as &MapRule::key, from the first map in which it is not empty.
  std::vector<std::string> first(std::vector<std::string> MapRule::*list) const;
  // The column's present name, then its earlier names.
  std::vector<std::string> names_of(const std::string& column) const;
  // Whether any rule reads, changes or leaves out the column, or has a keep list.
  bool is_about(const std::string& column) const;

  // Each rule, with the parts of its condition that must all hold for it to match. A copied row is in the
  // subset if some rule in `wanted` matches (or `wanted` is unset), and no rule in `unwanted` does.
  using Conditions = std::vector<std::pair<const CompiledRule*, std::vector<const Syntax*>>>;
  struct Subset {
    std::optional<Conditions> wanted;
    Conditions unwanted;
  };
  Subset subset() const;
  bool subset_reads(const std::string& column) const;
  // Whether the target should hold exactly that subset. If not, its rows depend on how they were written.
  bool keeps_subset() const;
  void encode_subset(std::string& out) const;
  void encode(const Syntax& syntax, std::string& out) const;
  // As RuleDigest::written.
  uint64_t digest() const;

 private:
  bool is_left_out(const std::vector<std::string>& names) const;
  const Setting* setting_named(const std::string& name) const;

  std::shared_ptr<const CompiledRules> rules_;
  TableName table_;
  TableName target_;
  TableAliases all_names_;
  Renames::Table earlier_;
  std::vector<const CompiledMap*> maps_;
  std::vector<const CompiledRule*> include_;
  std::vector<const CompiledRule*> exclude_;
  std::vector<const CompiledRule*> queues_;
  std::vector<const CompiledRule*> handlers_;
};

// A stage's rules, and the earlier names of renamed tables and columns. Its const members are thread-safe.
class RuleSet {
 public:
  RuleSet() : RuleSet({}, {}) {}
  // Throws a usage error that starts with the place of the mistake.
  RuleSet(const StageRules& rules, RuleSite site, Renames renames = {});

  const CompiledRules& compiled() const { return *rules_; }
  // Whether the rules only choose tables.
  bool is_plain() const { return is_plain_; }
  bool has_maps() const { return !rules_->maps.empty(); }

  TablePlan plan_for(const TableName& table, const TableAliases& aliases) const;
  TableName name_of(const TableName& table, const TableAliases& aliases) const {
    return rules_->names.name_of(table, aliases);
  }
  // The table's aliases after mapping, which the patterns of later stages are matched against.
  TableAliases aliases_after(const TableName& table, const TableAliases& aliases) const;

  // Removes from `change` the alterations that the rules filter out, and returns them.
  SchemaChange withhold(SchemaChange& change, const Provenance& provenance) const;

  // Both return whether the renames have grown.
  bool learn(const SchemaChange& change);
  bool learn(const TableName& table, const TableAliases& aliases);
  // Keeps the earlier names of a table even if no rule is about it.
  void remember(const TableName& table, const TableName& was, const TableAliases& aliases);
  const Renames& renames() const { return renames_; }

 private:
  void remember_if_ruled(const TableName& table, const TableName& was, const TableAliases& aliases);

  std::shared_ptr<const CompiledRules> rules_;
  Renames renames_;
  bool is_plain_;
};

}  // namespace tandem
