#pragma once

#include "model/schema_map.h"
#include "rules/rule_set.h"

namespace tandem {

// Carries definitions, and changes to them, through a stage's mapping.
class DefinitionMapper {
 public:
  // `rules` must outlive it. `remap` is that of the engine whose definitions these are.
  DefinitionMapper(const RuleSet& rules, Remap remap) : rules_(rules), remap_(remap) {}

  // Supplies a table's schema, from which the columns that rules add get their exact types. A schema that the
  // rules do not fit is from another moment than the definitions, and is ignored.
  void know(const TableSchema& table, const TableAliases& aliases);
  using FindSchema = std::function<const TableSchema*(uint64_t id, const TableName& name)>;
  void know_tables_of(const SchemaChange& change, const FindSchema& find);
  // Says that several tables are merged into `target`.
  void set_merged(const TableName& target) { merged_.insert(target); }

  const RuleSet& rules() const { return rules_; }
  TableMapping mapping_of(const TableName& table, const TableAliases& aliases) const;
  std::vector<Definition> map(const Definition& object) const;
  std::vector<Alteration> map(const Alteration& alteration) const;
  // Nothing if the sequence is not carried over.
  std::optional<Definition> map_sequence(const Definition& sequence) const;
  // Whether the alteration changes mapped rows in a way that the target cannot compute by itself.
  bool rewrites_rows(const Alteration& alteration) const;

 private:
  const RuleSet& rules_;
  Remap remap_;
  std::map<TableName, TableSchema> schemas_;
  std::set<TableName> merged_;
};

}  // namespace tandem
