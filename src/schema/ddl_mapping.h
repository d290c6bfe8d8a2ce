#pragma once

#include "rules/definition_mapper.h"
#include "schema/ddl_scope.h"

namespace tandem {

// One schema change, in the target's terms.
class DdlMapping {
 public:
  // `alterations` are those that `scope` includes. Also tells `mapper` which tables are merged.
  DdlMapping(const std::vector<Alteration>& alterations, const DdlScope& scope, const StoredCopies& copies,
             DefinitionMapper& mapper);

  // Excludes new tables that a map changes: those are created when they are copied.
  const std::vector<Alteration>& alterations() const { return mapped_; }
  // Here and in is_optional(), `alteration` must be one of alterations().
  TableName recorded_name(const Alteration& alteration) const;
  // Whether the alteration may be left out if it fails: it may need a table, column or row that the target
  // lacks, and rows replicate without it.
  bool is_optional(const Alteration& alteration) const;

  // By their recorded names: the tables whose rows must be copied again.
  const std::set<TableName>& rewritten() const { return rewritten_; }

 private:
  const DdlScope& scope_;
  std::vector<Alteration> mapped_;
  std::map<std::string, TableName> recorded_names_;
  std::set<TableName> rewritten_;
};

}  // namespace tandem
